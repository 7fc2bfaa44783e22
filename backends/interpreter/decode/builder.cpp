#include "backends/interpreter/decode/builder.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <utility>

#include "backends/interpreter/code/floats.hpp"
#include "backends/interpreter/code/integers.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate::interpreter {
namespace {

/// Instructions, slots and numbers. The largest real shaders need a twentieth of this.
constexpr uint64_t kLargestProgram = uint64_t{1} << 24;

bool is_shift(Op op) { return op >= Op::shift_left && op <= Op::shift_right_signed; }

bool reads_sign(Op op) {
  return op == Op::divide_signed || op == Op::remainder_signed || op == Op::shift_right_signed ||
         op == Op::min_signed || op == Op::max_signed || op == Op::less_signed;
}

}  // namespace

std::vector<Slot> slots_of(std::span<const Number> numbers) {
  std::vector<Slot> slots;
  slots.reserve(numbers.size());
  for (const Number& number : numbers) {
    slots.push_back(number.low);
    if (number.type.words() == 2) slots.push_back(number.high);
  }
  return slots;
}

Builder::Builder(Program& program) : program_(program) {
  constant_slot(0);
  start(new_block());
}

uint32_t Builder::new_block() {
  spend(8);
  program_.blocks.emplace_back();
  return static_cast<uint32_t>(program_.blocks.size() - 1);
}

void Builder::start(uint32_t block) {
  order_.push_back(block);
  current_ = block;
}

uint32_t Builder::switch_to(uint32_t block) { return std::exchange(current_, block); }

void Builder::leave(Block::Exit exit) {
  current().exit = exit;
  current().site = site_;
}

void Builder::jump(uint32_t target) {
  leave(Block::Exit::jump);
  current().targets[0] = target;
}

void Builder::branch(Number condition, uint32_t if_true, uint32_t if_false) {
  leave(Block::Exit::branch);
  current().condition = condition.low;
  current().targets = {if_true, if_false};
}

void Builder::spend(uint64_t amount) {
  spent_ += std::min(amount, kLargestProgram + 1);
  if (spent_ > kLargestProgram)
    throw Unsupported(
        "with its calls inlined and its arrays expanded, the shader is too large for the interpreter");
}

Slot Builder::new_slots(uint64_t count) {
  spend(count);
  slots_.resize(slots_.size() + count);
  return static_cast<Slot>(slots_.size() - count);
}

void Builder::pin(Slot first, uint32_t count) {
  if (count == 0 || slots_[first].kind == VirtualSlot::Kind::pinned) return;
  for (Slot slot = first; slot < first + count; ++slot) slots_[slot].kind = VirtualSlot::Kind::pinned;
}

Number Builder::fresh(NumberType type) {
  const Slot first = new_slots(type.words());
  return {type, first, type.words() == 2 ? first + 1 : 0};
}

void Builder::emit(Instruction instruction, std::span<const Slot> results, std::span<const Slot> operands) {
  spend(1 + results.size() + operands.size());
  instruction.site = site_;
  instruction.first = static_cast<uint32_t>(program_.slots.size());
  instruction.results = static_cast<uint32_t>(results.size());
  instruction.operands = static_cast<uint32_t>(operands.size());
  program_.slots.insert(program_.slots.end(), results.begin(), results.end());
  program_.slots.insert(program_.slots.end(), operands.begin(), operands.end());
  current().instructions.push_back(instruction);
}

Number Builder::compute(Instruction instruction, NumberType result, std::span<const Number> operands) {
  const Number number = fresh(result);
  instruction.result = result.format;
  emit(instruction, slots_of({&number, 1}), slots_of(operands));
  return number;
}

Slot Builder::constant_slot(uint32_t value) {
  const auto [found, added] = constants_.try_emplace(value, static_cast<Slot>(slots_.size()));
  if (added) slots_.push_back({VirtualSlot::Kind::constant, value});
  return found->second;
}

Number Builder::constant(NumberType type, uint64_t bits) {
  bits &= type.mask();
  return {type, constant_slot(static_cast<uint32_t>(bits)), constant_slot(static_cast<uint32_t>(bits >> 32))};
}

Number Builder::real_constant(NumberType type, double value) {
  return constant(type, real_to_bits(type.format, value));
}

std::optional<uint64_t> Builder::known(Number number) const {
  const VirtualSlot& low = slots_[number.low];
  const VirtualSlot& high = slots_[number.type.words() == 2 ? number.high : 0];
  if (low.kind != VirtualSlot::Kind::constant || high.kind != VirtualSlot::Kind::constant)
    return std::nullopt;
  return low.value | uint64_t{high.value} << 32;
}

Number Builder::built_in(BuiltIn which, uint32_t component) {
  return compute({.op = Op::built_in, .detail = static_cast<uint32_t>(which) + component}, kWord, {});
}

std::optional<Number> Builder::simplified(Op op, Number a, uint64_t b) {
  if (b == 0 &&
      (op == Op::add || op == Op::subtract || op == Op::bit_or || op == Op::bit_xor || is_shift(op)))
    return a;
  if (b == 0 && (op == Op::multiply || op == Op::bit_and)) return constant(a.type, 0);
  if (b == 1 && op == Op::multiply) return a;
  if (!std::has_single_bit(b)) return std::nullopt;
  if (op == Op::multiply) return integer(Op::shift_left, a, std::countr_zero(b));
  if (op == Op::divide) return integer(Op::shift_right, a, std::countr_zero(b));
  if (op == Op::remainder) return integer(Op::bit_and, a, b - 1);
  return std::nullopt;
}

Number Builder::integer(Op op, Number a, Number b) {
  const NumberType type = integer_type(a.type.bits, a.type.is_signed);
  a = a.as(type);
  b = is_shift(op) ? resize(b, type.bits == 64 ? kLong : kWord, false) : b.as(type);
  if (type.bits < 32 && reads_sign(op)) {
    const Number wide = integer(op, resize(a, kWord, true), is_shift(op) ? b : resize(b, kWord, true));
    return is_comparison(op) ? wide : resize(wide, type, false);
  }
  const NumberType result_type = is_comparison(op) ? kBoolean : type;
  if (const std::optional<uint64_t> second = known(b)) {
    if (const std::optional<uint64_t> first = known(a))
      return constant(result_type, integer_result(op, type.bits == 64, *first, *second));
    if (const std::optional<Number> simple = simplified(op, a, *second)) return *simple;
  }
  const Number result = compute({.op = op, .format = type.format}, result_type, {a, b});
  const bool carries_out = op <= Op::multiply || op == Op::shift_left;
  return type.bits < 32 && carries_out ? resize(result.as(kWord), type, false) : result;
}

Number Builder::resize(Number number, NumberType type, bool is_signed) {
  const uint32_t from = number.type.bits;
  if (from == type.bits) return number.as(type);
  Number low = number.as(kWord);
  if (from < type.bits && from < 32) {
    // The mask changes no value. It clears the undefined bits that a narrow number may have above itself.
    low = is_signed ? integer(Op::shift_right_signed, integer(Op::shift_left, low, 32 - from), 32 - from)
                    : integer(Op::bit_and, low, number.type.mask());
  }
  if (type.bits < 32) return integer(Op::bit_and, low, type.mask()).as(type);
  if (type.bits == 32) return low.as(type);
  return {type, low.low, (is_signed ? integer(Op::shift_right_signed, low, 31) : word(0)).low};
}

Number Builder::select(Number condition, Number if_true, Number if_false) {
  if (const std::optional<uint64_t> fixed = known(condition)) return *fixed != 0 ? if_true : if_false;
  const auto choose = [&](Slot a, Slot b) {
    return a == b ? a : compute({.op = Op::select}, kWord, {condition, {kWord, a}, {kWord, b}}).low;
  };
  const Slot low = choose(if_true.low, if_false.low);
  return {if_true.type, low, if_true.type.words() == 2 ? choose(if_true.high, if_false.high) : 0};
}

Number Builder::real(Op op, std::initializer_list<Number> operands) {
  const NumberType type = operands.begin()->type;
  for (const Number& each : operands) {
    if (!is_real(type.format) || each.type.bits != type.bits)
      throw std::out_of_range("floats of different types");
  }
  return compute({.op = op, .format = type.format}, is_comparison(op) ? kBoolean : type, operands);
}

Number Builder::convert(Number number, NumberType type, uint8_t flags) {
  if (!is_real(number.type.format) && number.type.bits < 32)
    number = resize(number, kWord, (flags & Instruction::signed_integer) != 0);
  const bool narrow_integer = !is_real(type.format) && type.bits < 32;
  const Number result = compute({.op = Op::convert, .format = number.type.format, .flags = flags},
                                narrow_integer ? kWord : type, {number});
  return resize(result, type, false);
}

Numbers Builder::regroup(std::span<const Number> numbers, NumberType type) {
  Numbers pieces;  // None is wider than a word or than `type`.
  for (const Number& number : numbers) {
    const uint32_t bits = std::min<uint32_t>(number.type.bits, 32);
    for (const Slot slot : slots_of({&number, 1})) {
      if (bits <= type.bits) {
        pieces.push_back({integer_type(bits), slot});
        continue;
      }
      for (uint32_t shift = 0; shift < bits; shift += type.bits)
        pieces.push_back(
            resize(integer(Op::shift_right, {kWord, slot}, shift), integer_type(type.bits), false));
    }
  }
  const uint32_t bits = std::min<uint32_t>(type.bits, 32);
  Numbers words;
  uint32_t filled = 0;
  for (const Number& piece : pieces) {
    if (piece.type.bits == bits) {
      words.push_back(piece);
      continue;
    }
    const Number shifted = integer(Op::shift_left, resize(piece, kWord, false), filled);
    if (filled == 0) words.push_back(word(0));
    words.back() = integer(Op::bit_or, shifted, words.back());
    filled = (filled + piece.type.bits) % bits;
  }
  Numbers result;
  for (size_t at = 0; at + type.words() <= words.size(); at += type.words())
    result.push_back({type, words[at].low, type.words() == 2 ? words[at + 1].low : 0});
  return result;
}

void Builder::assign(Number variable, Number value) {
  emit({.op = Op::copy}, {&variable.low, 1}, {&value.low, 1});
  if (variable.type.words() == 2) emit({.op = Op::copy}, {&variable.high, 1}, {&value.high, 1});
}

Number Builder::read(Number variable) {
  const Number copy = fresh(variable.type);
  assign(copy, variable);
  return copy;
}

uint32_t Builder::add_source(Cause cause, std::string variable) {
  program_.sources.push_back({cause, std::move(variable)});
  return static_cast<uint32_t>(program_.sources.size() - 1);
}

void Builder::undefine(std::span<const Slot> slots, Cause cause, std::string variable) {
  emit({.op = Op::undefine, .detail = add_source(cause, std::move(variable))}, slots, {});
}

Number Builder::undefined_if(Number condition, Number value, Cause cause) {
  if (known(condition) == 0) return value;
  const Instruction check{.op = Op::undefine_if, .detail = add_source(cause, {})};
  const Slot low = compute(check, kWord, {condition, {kWord, value.low}}).low;
  return {value.type, low,
          value.type.words() == 2 ? compute(check, kWord, {condition, {kWord, value.high}}).low : 0};
}

}  // namespace opgate::interpreter
