#include "backends/capture/layer/shader_facts.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <spirv/unified1/spirv.hpp11>

namespace opgate::capture {
namespace {

using Operands = std::span<const uint32_t>;

struct FunctionFacts {
  std::vector<uint32_t> uses;  ///< Variables, and the functions that it calls.
  bool samples = false;
};

std::string literal_text(Operands words) {
  const std::string_view bytes(reinterpret_cast<const char*>(words.data()), words.size_bytes());
  return std::string(bytes.substr(0, bytes.find('\0')));
}

/// The operands that may name a descriptor's variable or a function. Literals are left out, because one could
/// be equal to such an id by chance.
Operands pointer_operands(spv::Op opcode, Operands operands) {
  const auto part = [&](size_t first, size_t count) {
    first = std::min(first, operands.size());
    return operands.subspan(first, std::min(count, operands.size() - first));
  };
  switch (opcode) {
    case spv::Op::OpStore:
    case spv::Op::OpCopyMemory: return part(0, 2);
    case spv::Op::OpLoad:
    case spv::Op::OpAccessChain:
    case spv::Op::OpInBoundsAccessChain:
    case spv::Op::OpPtrAccessChain:
    case spv::Op::OpArrayLength:
    case spv::Op::OpImageTexelPointer:
    case spv::Op::OpCopyObject: return part(2, 1);
    case spv::Op::OpFunctionCall:
    case spv::Op::OpSelect:
    case spv::Op::OpPhi: return part(2, operands.size());
    default: return {};
  }
}

}  // namespace

ShaderFacts read_shader_facts(std::span<const uint32_t> words, std::string_view entry) {
  constexpr size_t kHeaderWords = 5;
  ShaderFacts facts;
  std::map<uint32_t, ShaderFacts::Binding> variables;
  std::map<uint32_t, std::string> strings;
  std::map<uint32_t, FunctionFacts> functions;
  FunctionFacts* function = nullptr;
  std::vector<uint32_t> to_visit;

  for (size_t at = kHeaderWords; at < words.size();) {
    const size_t length = words[at] >> 16;
    if (length == 0 || length > words.size() - at) break;
    const auto opcode = spv::Op{words[at] & 0xffff};
    const Operands in = words.subspan(at + 1, length - 1);
    at += length;
    if (in.size() < 2) continue;
    if (opcode == spv::Op::OpFunction) {
      function = &functions[in[1]];
    } else if (function != nullptr) {
      for (const uint32_t id : pointer_operands(opcode, in)) {
        if (opcode == spv::Op::OpFunctionCall || variables.contains(id)) function->uses.push_back(id);
      }
      function->samples |= opcode == spv::Op::OpImageSampleExplicitLod || opcode == spv::Op::OpImageGather;
    } else if (opcode == spv::Op::OpEntryPoint) {
      if (spv::ExecutionModel{in[0]} == spv::ExecutionModel::GLCompute &&
          literal_text(in.subspan(2)) == entry)
        to_visit.push_back(in[1]);
    } else if (opcode == spv::Op::OpTypePointer || opcode == spv::Op::OpTypeForwardPointer) {
      facts.uses_addresses |= spv::StorageClass{in[1]} == spv::StorageClass::PhysicalStorageBuffer;
    } else if (opcode == spv::Op::OpString) {
      strings[in[0]] = literal_text(in.subspan(1));
    } else if (opcode == spv::Op::OpSource && in.size() > 2 && facts.source_file.empty()) {
      const std::string& path = strings[in[2]];
      facts.source_file = path.substr(path.find_last_of("/\\") + 1);
    } else if (opcode == spv::Op::OpDecorate && in.size() > 2) {
      if (spv::Decoration{in[1]} == spv::Decoration::DescriptorSet) variables[in[0]].set = in[2];
      if (spv::Decoration{in[1]} == spv::Decoration::Binding) variables[in[0]].binding = in[2];
    }
  }

  std::set<ShaderFacts::Binding> used;
  while (!to_visit.empty()) {
    const uint32_t id = to_visit.back();
    to_visit.pop_back();
    if (variables.contains(id)) used.insert(variables.at(id));
    if (const auto called = functions.extract(id)) {
      facts.samples |= called.mapped().samples;
      to_visit.insert(to_visit.end(), called.mapped().uses.begin(), called.mapped().uses.end());
    }
  }
  facts.bindings.assign(used.begin(), used.end());
  return facts;
}

}  // namespace opgate::capture
