#include "harness/manifest/entry_point.hpp"

#include <algorithm>
#include <vector>

#include "backends/shader/module.hpp"
#include "support/error.hpp"

namespace opgate::manifest {

std::string default_entry_point(std::string_view code) {
  std::vector<uint32_t> words(code.size() / sizeof(uint32_t));
  std::copy_n(code.begin(), words.size() * sizeof(uint32_t), reinterpret_cast<char*>(words.data()));
  if (words.empty() || words[0] != spv::MagicNumber) return "main";
  std::vector<std::string> names;
  try {
    for (const shader::Instruction& instruction : shader::instructions_of(words)) {
      if (instruction.opcode == spv::Op::OpEntryPoint &&
          spv::ExecutionModel{instruction[0]} == spv::ExecutionModel::GLCompute)
        names.push_back(instruction.text(2));
    }
  } catch (const Error&) {
    return "main";  // Compiling the shader reports what is wrong with it.
  }
  return names.size() == 1 ? names[0] : "main";
}

}  // namespace opgate::manifest
