#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "backends/interpreter/code/program.hpp"

namespace opgate::interpreter {

struct NumberType {
  uint8_t bits = 32;  ///< 1 for a boolean.
  Format format = Format::i32;
  bool is_signed = false;

  uint32_t words() const { return bits == 64 ? 2 : 1; }
  uint32_t bytes() const { return bits == 1 ? 4 : bits / 8; }
  uint64_t mask() const { return ~uint64_t{0} >> (64 - bits); }
  uint64_t sign_bit() const { return uint64_t{1} << (bits - 1); }
};

constexpr NumberType integer_type(uint32_t bits, bool is_signed = false) {
  return {static_cast<uint8_t>(bits), bits == 64 ? Format::i64 : Format::i32, is_signed};
}
constexpr NumberType kBoolean = integer_type(1);
constexpr NumberType kWord = integer_type(32);
constexpr NumberType kLong = integer_type(64);
constexpr NumberType kHalf{16, Format::f16};
constexpr NumberType kSingle{32, Format::f32};

/// One number of a shader, as the slots that will hold it.
struct Number {
  NumberType type;
  Slot low = 0;
  Slot high = 0;  ///< Only for 64 bits.

  /// The same bits as another type of the same width.
  Number as(NumberType other) const { return {other, low, high}; }
  Number as_integer() const { return as(integer_type(type.bits)); }
};
using Numbers = std::vector<Number>;

std::vector<Slot> slots_of(std::span<const Number> numbers);

/// A slot before registers are allocated.
struct VirtualSlot {
  enum class Kind : uint8_t {
    constant,
    plain,
    pinned,  ///< Part of a variable that is indexed at run time, whose slots must stay in a row.
  };

  Kind kind = Kind::plain;
  uint32_t value = 0;
};

/// Emits a program's instructions, and folds integer constants on the way. Throws Unsupported if the program
/// grows too large.
class Builder {
 public:
  /// Starts with block 0, which is the prologue.
  explicit Builder(Program& program);

  uint32_t new_block();
  /// Gives a block the next place in the program, and emits into it.
  void start(uint32_t block);
  Block& current() { return program_.blocks[current_]; }
  /// Emits into another block that has been started. Returns the previous one.
  uint32_t switch_to(uint32_t block);
  void jump(uint32_t target);
  void branch(Number condition, uint32_t if_true, uint32_t if_false);
  void leave(Block::Exit exit);

  uint32_t site() const { return site_; }
  void set_site(uint32_t site) { site_ = site; }
  /// Counts work against the limit on a program's size.
  void spend(uint64_t amount);

  Slot new_slots(uint64_t count);
  void pin(Slot first, uint32_t count);
  Number fresh(NumberType type);
  void emit(Instruction instruction, std::span<const Slot> results, std::span<const Slot> operands);
  /// Emits an instruction with one result.
  Number compute(Instruction instruction, NumberType result, std::span<const Number> operands);
  Number compute(Instruction instruction, NumberType result, std::initializer_list<Number> operands) {
    return compute(instruction, result, std::span(operands.begin(), operands.size()));
  }

  Number constant(NumberType type, uint64_t bits);
  Number word(uint32_t value) { return constant(kWord, value); }
  Number real_constant(NumberType type, double value);
  std::optional<uint64_t> known(Number number) const;
  Number built_in(BuiltIn which, uint32_t component = 0);

  /// The result has the type of `a`, or is a boolean. A shift's amount may have any width.
  Number integer(Op op, Number a, Number b);
  Number integer(Op op, Number a, uint64_t b) { return integer(op, a, constant(a.type, b)); }
  Number resize(Number number, NumberType type, bool is_signed);
  Number negation(Number condition) { return integer(Op::bit_xor, condition, 1); }
  Number both(Number a, Number b) { return integer(Op::bit_and, a, b); }
  Number either(Number a, Number b) { return integer(Op::bit_or, a, b); }
  Number select(Number condition, Number if_true, Number if_false);

  Number real(Op op, std::initializer_list<Number> operands);
  /// Between two floats, or a float and an integer. `flags` are an Instruction's.
  Number convert(Number number, NumberType type, uint8_t flags = 0);
  /// The same bits, split into numbers of another width. The first number holds the lowest bits.
  Numbers regroup(std::span<const Number> numbers, NumberType type);

  void assign(Number variable, Number value);
  Number read(Number variable);
  void undefine(std::span<const Slot> slots, Cause cause, std::string variable = {});
  Number undefined_if(Number condition, Number value, Cause cause);

  const std::vector<uint32_t>& order() const { return order_; }
  std::vector<VirtualSlot>& slots() { return slots_; }

 private:
  Slot constant_slot(uint32_t value);
  std::optional<Number> simplified(Op op, Number a, uint64_t b);
  uint32_t add_source(Cause cause, std::string variable);

  Program& program_;
  std::vector<VirtualSlot> slots_;
  std::unordered_map<uint32_t, Slot> constants_;
  std::vector<uint32_t> order_;
  uint32_t current_ = 0;
  uint32_t site_ = 0;
  uint64_t spent_ = 0;
};

}  // namespace opgate::interpreter
