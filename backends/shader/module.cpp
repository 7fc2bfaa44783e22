#include "backends/shader/module.hpp"

#include <algorithm>
#include <cstring>

namespace opgate::vulkan {
namespace {

constexpr size_t kHeaderWords = 5;

/// Sizes and counts are small and not negative, so signed and unsigned operations are taken as one.
int64_t fold(Opcode opcode, int64_t a, int64_t b, int64_t c) {
  const auto wide = static_cast<uint64_t>(a);
  switch (opcode) {
    case Opcode::negate: return static_cast<int64_t>(0 - wide);
    case Opcode::add: return static_cast<int64_t>(wide + b);
    case Opcode::subtract: return static_cast<int64_t>(wide - b);
    case Opcode::multiply: return static_cast<int64_t>(wide * b);
    case Opcode::u_divide:
    case Opcode::s_divide: return b <= 0 ? 0 : a / b;
    case Opcode::u_modulo:
    case Opcode::s_remainder:
    case Opcode::s_modulo: return b <= 0 ? 0 : a % b;
    case Opcode::logical_equal:
    case Opcode::equal: return a == b;
    case Opcode::logical_unequal:
    case Opcode::unequal: return a != b;
    case Opcode::logical_or:
    case Opcode::bit_or: return a | b;
    case Opcode::logical_and:
    case Opcode::bit_and: return a & b;
    case Opcode::logical_not: return a == 0;
    case Opcode::select: return a != 0 ? b : c;
    case Opcode::u_greater:
    case Opcode::s_greater: return a > b;
    case Opcode::u_at_least:
    case Opcode::s_at_least: return a >= b;
    case Opcode::u_less:
    case Opcode::s_less: return a < b;
    case Opcode::u_at_most:
    case Opcode::s_at_most: return a <= b;
    case Opcode::shift_right:
    case Opcode::shift_right_signed: return a >> (b & 63);
    case Opcode::shift_left: return static_cast<int64_t>(wide << (b & 63));
    case Opcode::bit_xor: return a ^ b;
    case Opcode::bit_not: return ~a;
    case Opcode::u_convert:
    case Opcode::s_convert: return a;
    default: return 0;
  }
}

}  // namespace

std::string Instruction::text(size_t from) const {
  const auto words = operands.subspan(std::min(from, operands.size()));
  const auto* characters = reinterpret_cast<const char*>(words.data());
  return {characters, strnlen(characters, words.size_bytes())};
}

Module::Module(std::span<const uint32_t> words) {
  std::vector<Instruction>* body = nullptr;
  for (size_t at = kHeaderWords; at < words.size();) {
    const size_t length = std::clamp<size_t>(words[at] >> 16, 1, words.size() - at);
    const Instruction instruction{static_cast<Opcode>(words[at] & 0xffff), words.subspan(at + 1, length - 1)};
    at += length;
    if (instruction.opcode == Opcode::function) body = &functions_[instruction[1]];
    if (body != nullptr) {
      body->push_back(instruction);
    } else {
      declare(instruction);
    }
  }
}

void Module::declare(const Instruction& instruction) {
  declarations_.push_back(instruction);
  const Opcode opcode = instruction.opcode;
  if (opcode == Opcode::name) {
    names_[{instruction[0], kWhole}] = instruction;
  } else if (opcode == Opcode::member_name) {
    names_[{instruction[0], instruction[1]}] = instruction;
  } else if (opcode == Opcode::decorate) {
    decorations_[{instruction[0], kWhole, Decoration{instruction[1]}}] = instruction[2];
  } else if (opcode == Opcode::member_decorate) {
    decorations_[{instruction[0], instruction[1], Decoration{instruction[2]}}] = instruction[3];
  } else if (opcode >= Opcode::type_bool && opcode <= Opcode::type_pointer) {
    definitions_[instruction[0]] = instruction;
  } else if ((opcode >= Opcode::constant_true && opcode <= Opcode::spec_op) || opcode == Opcode::variable) {
    definitions_[instruction[1]] = instruction;
  }
}

std::vector<Instruction> Module::reached_from(uint32_t function) const {
  std::vector<Instruction> reached = functions_.at(function);
  std::set<uint32_t> seen{function};
  for (size_t at = 0; at < reached.size(); ++at) {
    const Instruction instruction = reached[at];
    // The instructions of NV cooperative matrix 2 call functions too.
    const bool calls =
        instruction.opcode == Opcode::function_call || instruction.opcode == Opcode::matrix_reduce ||
        instruction.opcode == Opcode::matrix_load_tensor || instruction.opcode == Opcode::matrix_per_element;
    if (!calls) continue;
    for (const uint32_t operand : instruction.operands) {
      const auto callee = functions_.find(operand);
      if (callee == functions_.end() || !seen.insert(operand).second) continue;
      reached.insert(reached.end(), callee->second.begin(), callee->second.end());
    }
  }
  return reached;
}

Instruction Module::definition(uint32_t id) const {
  const auto found = definitions_.find(id);
  return found == definitions_.end() ? Instruction{} : found->second;
}

std::string Module::name(uint32_t id, uint32_t member) const {
  const auto found = names_.find({id, member});
  return found == names_.end() ? "" : found->second.text(member == kWhole ? 1 : 2);
}

std::optional<uint32_t> Module::decoration(uint32_t id, Decoration which, uint32_t member) const {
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
    case Opcode::constant_true:
    case Opcode::spec_true: return 1;
    case Opcode::constant:
    case Opcode::spec_constant: return static_cast<int32_t>(constant[2]);
    case Opcode::spec_op: break;
    default: return 0;
  }
  const auto operation = static_cast<Opcode>(constant[2]);
  if (operation == Opcode::composite_extract)
    return integer(definition(constant[3])[2 + size_t{constant[4]}]);
  if (operation < Opcode::u_convert) return 0;
  return fold(operation, integer(constant[3]), integer(constant[4]), integer(constant[5]));
}

}  // namespace opgate::vulkan
