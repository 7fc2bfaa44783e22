#include "backends/shader/module.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <spirv-tools/libspirv.hpp>

#include "backends/shader/disk_cache.hpp"
#include "support/error.hpp"

namespace opgate::shader {
namespace {

constexpr size_t kHeaderWords = 5;

/// Sizes and counts are small and not negative, so signed and unsigned operations give the same result.
int64_t fold(spv::Op opcode, int64_t a, int64_t b, int64_t c) {
  using enum spv::Op;
  const auto wide = static_cast<uint64_t>(a);
  switch (opcode) {
    case OpSNegate: return static_cast<int64_t>(0 - wide);
    case OpIAdd: return static_cast<int64_t>(wide + b);
    case OpISub: return static_cast<int64_t>(wide - b);
    case OpIMul: return static_cast<int64_t>(wide * b);
    case OpUDiv:
    case OpSDiv: return b <= 0 ? 0 : a / b;
    case OpUMod:
    case OpSRem:
    case OpSMod: return b <= 0 ? 0 : a % b;
    case OpLogicalEqual:
    case OpIEqual: return a == b;
    case OpLogicalNotEqual:
    case OpINotEqual: return a != b;
    case OpLogicalOr:
    case OpBitwiseOr: return a | b;
    case OpLogicalAnd:
    case OpBitwiseAnd: return a & b;
    case OpLogicalNot: return a == 0;
    case OpSelect: return a != 0 ? b : c;
    case OpUGreaterThan:
    case OpSGreaterThan: return a > b;
    case OpUGreaterThanEqual:
    case OpSGreaterThanEqual: return a >= b;
    case OpULessThan:
    case OpSLessThan: return a < b;
    case OpULessThanEqual:
    case OpSLessThanEqual: return a <= b;
    case OpShiftRightLogical:
    case OpShiftRightArithmetic: return a >> (b & 63);
    case OpShiftLeftLogical: return static_cast<int64_t>(wide << (b & 63));
    case OpBitwiseXor: return a ^ b;
    case OpNot: return ~a;
    case OpUConvert:
    case OpSConvert: return a;
    default: return 0;
  }
}

/// Collects the instructions that SPIRV-Tools parses. Its grammar tells ids from literals.
struct InstructionCollector {
  std::span<const uint32_t> words;
  size_t offset = kHeaderWords;
  std::vector<Instruction> instructions;

  void add(const spv_parsed_instruction_t& parsed) {
    Instruction& instruction = instructions.emplace_back(
        Instruction{static_cast<spv::Op>(parsed.opcode), words.subspan(offset + 1, parsed.num_words - 1),
                    offset, parsed.type_id, parsed.result_id});
    for (const spv_parsed_operand_t& operand : std::span(parsed.operands, parsed.num_operands)) {
      if (operand.type == SPV_OPERAND_TYPE_ID) instruction.ids.push_back(parsed.words[operand.offset]);
    }
    offset += parsed.num_words;
  }
};

}  // namespace

std::string Instruction::text(size_t from) const {
  const auto words = operands.subspan(std::min(from, operands.size()));
  const std::string_view characters(reinterpret_cast<const char*>(words.data()), words.size_bytes());
  return std::string(characters.substr(0, characters.find('\0')));
}

std::vector<Instruction> instructions_of(std::span<const uint32_t> words) {
  const spvtools::Context context(SPV_ENV_UNIVERSAL_1_6);
  InstructionCollector collector{words};
  const auto add = [](void* self, const spv_parsed_instruction_t* parsed) {
    static_cast<InstructionCollector*>(self)->add(*parsed);
    return SPV_SUCCESS;
  };
  if (spvBinaryParse(context.CContext(), &collector, words.data(), words.size(), nullptr, add, nullptr) !=
      SPV_SUCCESS) {
    fail("SPIRV-Tools cannot parse the shader at word {}", collector.offset);
  }
  return std::move(collector.instructions);
}

std::string code_digest(std::span<const uint32_t> words) {
  using enum spv::Op;
  constexpr std::array kDebug{OpSource, OpSourceContinued, OpString,         OpLine, OpNoLine,
                              OpName,   OpMemberName,      OpModuleProcessed};
  std::string code;
  for (const Instruction& instruction : instructions_of(words)) {
    if (std::ranges::count(kDebug, instruction.opcode) > 0) continue;
    code.append(reinterpret_cast<const char*>(&words[instruction.offset]),
                (instruction.operands.size() + 1) * sizeof(uint32_t));
  }
  return digest(code);
}

Module::Module(std::span<const uint32_t> words) : instructions_(instructions_of(words)) {
  declaration_count_ =
      std::ranges::find(instructions_, spv::Op::OpFunction, &Instruction::opcode) - instructions_.begin();
  for (const Instruction& instruction : instructions_) index(instruction);
}

void Module::index(const Instruction& instruction) {
  if (instruction.result != 0) definitions_[instruction.result] = &instruction;
  switch (instruction.opcode) {
    case spv::Op::OpName: names_[{instruction[0], kWhole}] = instruction.text(1); break;
    case spv::Op::OpMemberName: names_[{instruction[0], instruction[1]}] = instruction.text(2); break;
    case spv::Op::OpDecorate:
      decorations_[{instruction[0], kWhole, spv::Decoration{instruction[1]}}] = instruction[2];
      break;
    case spv::Op::OpMemberDecorate:
      decorations_[{instruction[0], instruction[1], spv::Decoration{instruction[2]}}] = instruction[3];
      break;
    default: break;
  }
}

std::vector<const Instruction*> Module::reached_from(uint32_t function) const {
  std::vector<const Instruction*> reached;
  std::set<uint32_t> seen;
  const auto add_if_function = [&](uint32_t id) {
    const Instruction* at = &definition(id);
    if (at->opcode != spv::Op::OpFunction || !seen.insert(id).second) return;
    for (; at != &instructions_.back() && at->opcode != spv::Op::OpFunctionEnd; ++at) reached.push_back(at);
  };
  add_if_function(function);
  // OpFunctionCall is not the only caller: some cooperative matrix instructions take a function too.
  for (size_t next = 0; next < reached.size();) std::ranges::for_each(reached[next++]->ids, add_if_function);
  return reached;
}

const Instruction& Module::definition(uint32_t id) const {
  static const Instruction none;
  const auto found = definitions_.find(id);
  return found == definitions_.end() ? none : *found->second;
}

std::string Module::name(uint32_t id, uint32_t member) const {
  const auto found = names_.find({id, member});
  return found == names_.end() ? "" : found->second;
}

std::optional<uint32_t> Module::decoration(uint32_t id, spv::Decoration which, uint32_t member) const {
  const auto found = decorations_.find({id, member, which});
  if (found == decorations_.end()) return std::nullopt;
  return found->second;
}

int64_t Module::integer(uint32_t id) const {
  if (const auto known = integers_.find(id); known != integers_.end()) return known->second;
  const int64_t value = evaluate(definition(id));
  return integers_[id] = value;
}

int64_t Module::evaluate(const Instruction& constant) const {
  switch (constant.opcode) {
    case spv::Op::OpConstantTrue:
    case spv::Op::OpSpecConstantTrue: return 1;
    case spv::Op::OpConstant:
    case spv::Op::OpSpecConstant: return static_cast<int32_t>(constant[2]);
    case spv::Op::OpSpecConstantOp: break;
    default: return 0;
  }
  const auto operation = static_cast<spv::Op>(constant[2]);
  if (operation == spv::Op::OpCompositeExtract)
    return integer(definition(constant[3])[2 + size_t{constant[4]}]);
  if (operation < spv::Op::OpUConvert) return 0;
  return fold(operation, integer(constant[3]), integer(constant[4]), integer(constant[5]));
}

}  // namespace opgate::shader
