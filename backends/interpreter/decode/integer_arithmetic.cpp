#include <algorithm>
#include <array>

#include "backends/interpreter/decode/decoder.hpp"

namespace opgate::interpreter {
namespace {

/// A SPIR-V instruction that is one operation, perhaps with its operands swapped or its result negated.
struct IntegerRow {
  spv::Op opcode;
  Op op;
  bool swapped = false;
  bool negated = false;
};

constexpr auto kIntegerRows = std::to_array<IntegerRow>({
    {spv::Op::OpIAdd, Op::add},
    {spv::Op::OpISub, Op::subtract},
    {spv::Op::OpIMul, Op::multiply},
    {spv::Op::OpBitwiseAnd, Op::bit_and},
    {spv::Op::OpBitwiseOr, Op::bit_or},
    {spv::Op::OpBitwiseXor, Op::bit_xor},
    {spv::Op::OpLogicalAnd, Op::bit_and},
    {spv::Op::OpLogicalOr, Op::bit_or},
    {spv::Op::OpLogicalNotEqual, Op::bit_xor},
    {spv::Op::OpLogicalEqual, Op::bit_xor, false, true},
    {spv::Op::OpIEqual, Op::equal},
    {spv::Op::OpINotEqual, Op::unequal},
    {spv::Op::OpULessThan, Op::less},
    {spv::Op::OpUGreaterThan, Op::less, true},
    {spv::Op::OpUGreaterThanEqual, Op::less, false, true},
    {spv::Op::OpULessThanEqual, Op::less, true, true},
    {spv::Op::OpSLessThan, Op::less_signed},
    {spv::Op::OpSGreaterThan, Op::less_signed, true},
    {spv::Op::OpSGreaterThanEqual, Op::less_signed, false, true},
    {spv::Op::OpSLessThanEqual, Op::less_signed, true, true},
});

Number shifted(Builder& b, Op op, Number value, Number amount) {
  const Number too_far = b.integer(Op::less, b.constant(amount.type, value.type.bits - 1), amount);
  return b.undefined_if(too_far, b.integer(op, value, amount), Cause::wide_shift);
}

Number on_words(Builder& b, Op op, Slot slot) { return b.integer(op, {kWord, slot}, 0); }

Number bits_counted(Builder& b, Number x) {
  if (x.type.bits <= 32) return on_words(b, Op::count_bits, b.resize(x, kWord, false).low);
  return b.integer(Op::add, on_words(b, Op::count_bits, x.low), on_words(b, Op::count_bits, x.high));
}

Number bits_reversed(Builder& b, Number x) {
  if (x.type.bits == 64)
    return {x.type, on_words(b, Op::reverse_bits, x.high).low, on_words(b, Op::reverse_bits, x.low).low};
  return b.integer(Op::shift_right, on_words(b, Op::reverse_bits, x.low), 32 - x.type.bits).as(x.type);
}

Number saturating_sum(Builder& b, Number x, Number y, bool is_signed) {
  const Number sum = b.integer(Op::add, x, y);
  if (!is_signed) return b.select(b.integer(Op::less, sum, x), b.constant(x.type, x.type.mask()), sum);
  const Number changed = b.both(b.integer(Op::bit_xor, sum, x), b.integer(Op::bit_xor, sum, y));
  const Number limit = b.select(b.integer(Op::less_signed, x, 0), b.constant(x.type, x.type.sign_bit()),
                                b.constant(x.type, x.type.sign_bit() - 1));
  return b.select(b.integer(Op::less_signed, changed, 0), limit, sum);
}

}  // namespace

bool Decoder::lower_integer(const SpirvInstruction& in) {
  const auto unary = [&](const std::function<Number(Number)>& step) {
    const Numbers a = numbers(in[2]);
    define_each(in, [&](size_t i) { return step(a.at(i)); });
  };
  const auto binary = [&](const std::function<Number(Number, Number)>& step) {
    const Numbers a = numbers(in[2]);
    const Numbers b = numbers(in[3]);
    define_each(in, [&](size_t i) { return step(a.at(i), b.at(i)); });
  };
  if (const auto* row = std::ranges::find(kIntegerRows, in.opcode, &IntegerRow::opcode);
      row != kIntegerRows.end()) {
    binary([&](Number a, Number b) {
      const Number result = row->swapped ? b_.integer(row->op, b, a) : b_.integer(row->op, a, b);
      return row->negated ? b_.negation(result) : result;
    });
    return true;
  }
  switch (in.opcode) {
    case spv::Op::OpSNegate:
      unary([&](Number a) { return b_.integer(Op::subtract, b_.constant(a.type, 0), a); });
      break;
    case spv::Op::OpNot:
    case spv::Op::OpLogicalNot:
      unary([&](Number a) { return b_.integer(Op::bit_xor, a, a.type.mask()); });
      break;
    case spv::Op::OpBitCount:
      unary([&](Number a) { return b_.resize(bits_counted(b_, a), type(in.type).number, false); });
      break;
    case spv::Op::OpBitReverse: unary([&](Number a) { return bits_reversed(b_, a); }); break;
    case spv::Op::OpShiftLeftLogical:
      binary([&](Number a, Number b) { return shifted(b_, Op::shift_left, a, b); });
      break;
    case spv::Op::OpShiftRightLogical:
      binary([&](Number a, Number b) { return shifted(b_, Op::shift_right, a, b); });
      break;
    case spv::Op::OpShiftRightArithmetic:
      binary([&](Number a, Number b) { return shifted(b_, Op::shift_right_signed, a, b); });
      break;
    case spv::Op::OpUDiv:
    case spv::Op::OpSDiv:
    case spv::Op::OpUMod:
    case spv::Op::OpSRem:
    case spv::Op::OpSMod: binary([&](Number a, Number b) { return divide(in.opcode, a, b); }); break;
    case spv::Op::OpBitFieldInsert: binary([&](Number a, Number b) { return bit_field(in, a, b); }); break;
    case spv::Op::OpBitFieldSExtract:
    case spv::Op::OpBitFieldUExtract: unary([&](Number a) { return bit_field(in, a, a); }); break;
    case spv::Op::OpIAddCarry:
    case spv::Op::OpISubBorrow:
    case spv::Op::OpUMulExtended:
    case spv::Op::OpSMulExtended: lower_extended(in); break;
    case spv::Op::OpSDot:
    case spv::Op::OpUDot:
    case spv::Op::OpSUDot:
    case spv::Op::OpSDotAccSat:
    case spv::Op::OpUDotAccSat:
    case spv::Op::OpSUDotAccSat: lower_integer_dot(in); break;
    default: return false;
  }
  return true;
}

Number Decoder::divide(spv::Op opcode, Number a, Number b) {
  Number result;
  if (opcode == spv::Op::OpUDiv || opcode == spv::Op::OpUMod) {
    result = b_.integer(opcode == spv::Op::OpUDiv ? Op::divide : Op::remainder, a, b);
  } else if (opcode == spv::Op::OpSDiv) {
    const Number overflows =
        b_.both(b_.integer(Op::equal, a, a.type.sign_bit()), b_.integer(Op::equal, b, b.type.mask()));
    result = b_.undefined_if(overflows, b_.integer(Op::divide_signed, a, b), Cause::quotient_overflow);
  } else {
    result = b_.integer(Op::remainder_signed, a, b);
    if (opcode == spv::Op::OpSMod) {
      const Number other_sign = b_.both(b_.integer(Op::less_signed, b_.integer(Op::bit_xor, result, b), 0),
                                        b_.integer(Op::unequal, result, 0));
      result = b_.select(other_sign, b_.integer(Op::add, result, b), result);
    }
    // Vulkan defines this only with the feature maintenance8.
    result =
        b_.undefined_if(b_.integer(Op::less_signed, b_.either(a, b), 0), result, Cause::negative_remainder);
  }
  return b_.undefined_if(b_.integer(Op::equal, b, 0), result, Cause::zero_divisor);
}

Number Decoder::bit_field(const SpirvInstruction& in, Number base, Number inserted) {
  const bool inserts = in.opcode == spv::Op::OpBitFieldInsert;
  const Number offset = b_.resize(number(in[inserts ? 4 : 3]), kWord, false);
  const Number count = b_.resize(number(in[inserts ? 5 : 4]), kWord, false);
  const Number width = b_.word(base.type.bits);
  const Number spare = b_.integer(Op::subtract, width, count);
  Number result;
  if (inserts) {
    const Number ones = b_.constant(base.type, base.type.mask());
    const Number mask = b_.integer(Op::shift_left, b_.integer(Op::shift_right, ones, spare), offset);
    result = b_.either(b_.both(base, b_.integer(Op::bit_xor, mask, ones)),
                       b_.both(b_.integer(Op::shift_left, inserted, offset), mask));
  } else {
    const Number at_top = b_.integer(Op::shift_left, base, b_.integer(Op::subtract, spare, offset));
    result = b_.integer(in.opcode == spv::Op::OpBitFieldSExtract ? Op::shift_right_signed : Op::shift_right,
                        at_top, spare);
  }
  result = b_.select(b_.integer(Op::equal, count, 0), inserts ? base : b_.constant(base.type, 0), result);
  const Number outside = b_.either(b_.integer(Op::less, spare, offset), b_.integer(Op::less, width, count));
  return b_.undefined_if(outside, result, Cause::wide_bit_field);
}

/// The instructions whose result is a structure of a low and a high part.
void Decoder::lower_extended(const SpirvInstruction& in) {
  const Numbers a = numbers(in[2]);
  const Numbers b = numbers(in[3]);
  Numbers result(2 * a.size());
  for (size_t i = 0; i < a.size(); ++i) {
    const Number x = a[i];
    const Number y = b.at(i);
    Number& low = result[i];
    Number& high = result[a.size() + i];
    if (in.opcode == spv::Op::OpIAddCarry || in.opcode == spv::Op::OpISubBorrow) {
      const bool adds = in.opcode == spv::Op::OpIAddCarry;
      low = b_.integer(adds ? Op::add : Op::subtract, x, y);
      high = b_.resize(adds ? b_.integer(Op::less, low, x) : b_.integer(Op::less, x, y), x.type, false);
      continue;
    }
    low = b_.integer(Op::multiply, x, y);
    if (x.type.bits >= 32) {
      high = b_.integer(Op::multiply_high, x, y);
    } else {
      const Number product = b_.integer(Op::multiply, b_.resize(x, kWord, false), b_.resize(y, kWord, false));
      high = b_.resize(b_.integer(Op::shift_right, product, x.type.bits), x.type, false);
    }
    if (in.opcode == spv::Op::OpUMulExtended) continue;
    // A negative factor, read as unsigned, has added the other factor to the high part.
    for (const auto& [one, other] : {std::pair(x, y), std::pair(y, x)})
      high = b_.integer(Op::subtract, high,
                        b_.both(b_.integer(Op::shift_right_signed, one, x.type.bits - 1), other));
  }
  define(in, result);
}

void Decoder::lower_integer_dot(const SpirvInstruction& in) {
  const bool a_signed = in.opcode != spv::Op::OpUDot && in.opcode != spv::Op::OpUDotAccSat;
  const bool b_signed = in.opcode == spv::Op::OpSDot || in.opcode == spv::Op::OpSDotAccSat;
  const auto components = [&](uint32_t id) {
    const Numbers given = numbers(id);
    return given.size() == 1 ? b_.regroup(given, integer_type(8)) : given;
  };
  const Numbers a = components(in[2]);
  const Numbers b = components(in[3]);
  const NumberType result = type(in.type).number;
  Number sum = b_.constant(result, 0);
  for (size_t i = 0; i < a.size(); ++i)
    sum = b_.integer(
        Op::add,
        b_.integer(Op::multiply, b_.resize(a[i], result, a_signed), b_.resize(b.at(i), result, b_signed)),
        sum);
  if (in.opcode >= spv::Op::OpSDotAccSat) sum = saturating_sum(b_, sum, number(in[4]), a_signed);
  define(in, {sum});
}

}  // namespace opgate::interpreter
