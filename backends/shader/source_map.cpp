#include "backends/shader/source_map.hpp"

#include <fmt/format.h>
#include <spirv/unified1/NonSemanticShaderDebugInfo100.h>

#include <filesystem>
#include <iomanip>
#include <spirv-tools/libspirv.hpp>
#include <sstream>

#include "backends/shader/includes.hpp"

namespace opgate::shader {
namespace {

/// The text of an OpString.
std::string string_of(const Module& module, uint32_t id) { return module.definition(id).text(1); }

/// Finds a line in a source whose first line is line 1 of `file`. Preprocessed sources hold several files,
/// so this follows #line directives, as the compiler did.
std::optional<std::string> find_line(std::string file, const std::string& source,
                                     const std::string& wanted_file, int wanted_line) {
  std::optional<std::string> found;
  std::istringstream lines(source);
  int64_t number = 1;
  for (std::string text; getline(lines, text); ++number) {
    std::istringstream words(text);
    std::string directive;
    if (int next = 0; words >> directive >> next && directive == "#line") {
      number = int64_t{next} - 1;
      if (words >> std::ws && words.peek() == '"') words >> std::quoted(file, '"', '\0');
    } else if (number == wanted_line && file == wanted_file) {
      // Keep the last match: compilers put their own comments before a "#line 1".
      found = text.substr(0, text.find_last_not_of('\r') + 1);
    }
  }
  return found;
}

}  // namespace

SourceMap::SourceMap(const Spirv& spirv, std::string folder)
    : words_(spirv.words), folder_(std::move(folder)) {
  const Module module(words_);
  for (const Instruction& instruction : module.instructions()) {
    if (instruction.opcode != spv::Op::OpExtInst) {
      read_core(module, instruction);
    } else if (string_of(module, instruction[2]).starts_with("NonSemantic.Shader.DebugInfo")) {
      read_debug_info(module, instruction);
    }
  }
}

void SourceMap::read_core(const Module& module, const Instruction& instruction) {
  switch (instruction.opcode) {
    case spv::Op::OpSource:
      sources_.emplace_back(string_of(module, instruction[2]), instruction.text(3));
      break;
    case spv::Op::OpSourceContinued:
      if (!sources_.empty()) sources_.back().second += instruction.text(0);
      break;
    case spv::Op::OpLine:
      positions_[instruction.offset] = {string_of(module, instruction[0]), static_cast<int>(instruction[1])};
      break;
    // By the specification a line also ends with its block, but older glslang does not repeat it in the next.
    case spv::Op::OpNoLine:
    case spv::Op::OpFunctionEnd: positions_[instruction.offset] = {}; break;
    case spv::Op::OpName: names_[instruction[0]] = instruction.text(1); break;
    case spv::Op::OpVariable:
      if (std::string& name = names_[instruction.result]; name.empty())
        name = module.name(module.definition(instruction.type)[2]);
      break;
    default: break;
  }
}

void SourceMap::read_debug_info(const Module& module, const Instruction& instruction) {
  constexpr size_t kFirst = 4;  // After the result's type and id, the instruction set and the number.
  const auto text_in = [&](const Instruction& other) { return string_of(module, other[kFirst]); };
  switch (instruction[3]) {
    case NonSemanticShaderDebugInfo100DebugSource:
      sources_.emplace_back(text_in(instruction), string_of(module, instruction[kFirst + 1]));
      break;
    case NonSemanticShaderDebugInfo100DebugSourceContinued:
      if (!sources_.empty()) sources_.back().second += text_in(instruction);
      break;
    case NonSemanticShaderDebugInfo100DebugLine:
      positions_[instruction.offset] = {text_in(module.definition(instruction[kFirst])),
                                        static_cast<int>(module.integer(instruction[kFirst + 1]))};
      break;
    case NonSemanticShaderDebugInfo100DebugNoLine: positions_[instruction.offset] = {}; break;
    case NonSemanticShaderDebugInfo100DebugDeclare:
    case NonSemanticShaderDebugInfo100DebugValue:
      names_[instruction[kFirst + 1]] = text_in(module.definition(instruction[kFirst]));
      break;
    case NonSemanticShaderDebugInfo100DebugGlobalVariable:
      if (const std::string name = text_in(instruction); !name.empty())
        names_[instruction[kFirst + 7]] = name;
      break;
    default: break;
  }
}

std::optional<SourceLine> SourceMap::position_at(size_t offset) const {
  const auto after = positions_.upper_bound(offset);
  if (after == positions_.begin() || std::prev(after)->second.line <= 0) return std::nullopt;
  const Position& position = std::prev(after)->second;
  return SourceLine{position.file, position.line, {}};
}

std::optional<SourceLine> SourceMap::line_at(size_t offset) const {
  std::optional<SourceLine> line = position_at(offset);
  if (line) line->text = text_of({line->file, line->line});
  return line;
}

std::string SourceMap::text_of(const Position& position) const {
  for (const auto& [file, source] : sources_) {
    if (auto text = find_line(file, source, position.file, position.line)) return std::move(*text);
  }
  const auto file = file_on_disk(std::filesystem::path(folder_) / position.file);
  return file ? find_line(position.file, file->text, position.file, position.line).value_or("") : "";
}

std::string SourceMap::variable_name(uint32_t id) const {
  const auto found = names_.find(id);
  return found == names_.end() ? "" : found->second;
}

std::string SourceMap::disassemble(size_t offset) const {
  std::string listing;
  spvtools::SpirvTools(SPV_ENV_UNIVERSAL_1_6)
      .Disassemble(words_, &listing,
                   SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES | SPV_BINARY_TO_TEXT_OPTION_SHOW_BYTE_OFFSET);
  // Each instruction's line ends with its byte offset, in a comment.
  const size_t comment = listing.rfind(fmt::format("; 0x{:08x}", offset * sizeof(uint32_t)));
  if (comment == std::string::npos) return "";
  const size_t start = listing.rfind('\n', comment) + 1;
  return listing.substr(start, listing.find_last_not_of(' ', comment - 1) + 1 - start);
}

}  // namespace opgate::shader
