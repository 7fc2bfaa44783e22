#include "backends/interpreter/code/floats.hpp"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <limits>

#include "backends/interpreter/code/functions.hpp"

namespace opgate::interpreter {
namespace {

/// An IEEE format that is narrower than double.
struct Encoding {
  int fraction_bits;
  int exponent_bits;

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  uint64_t infinity() const { return ((uint64_t{1} << exponent_bits) - 1) << fraction_bits; }
};

constexpr Encoding encoding_of(Format format) {
  return format == Format::f16 ? Encoding{10, 5} : format == Format::bf16 ? Encoding{7, 8} : Encoding{23, 8};
}

constexpr double smallest_normal(Format format) {
  return format == Format::f16 ? 0x1p-14 : format == Format::f64 ? 0x1p-1022 : 0x1p-126;
}

uint64_t narrowed(Encoding encoding, double value, bool toward_zero) {
  const auto bits = std::bit_cast<uint64_t>(value);
  const uint64_t sign = bits >> 63 << (encoding.fraction_bits + encoding.exponent_bits);
  if (std::isnan(value)) return sign | encoding.infinity() | uint64_t{1} << (encoding.fraction_bits - 1);
  if (std::isinf(value)) return sign | encoding.infinity();
  const int exponent = static_cast<int>(bits >> 52 & 0x7ff) - 1023 + encoding.bias();
  const int dropped = 52 - encoding.fraction_bits + std::max(1 - exponent, 0);
  if (dropped > 54) return sign;
  uint64_t significand = (bits & ((uint64_t{1} << 52) - 1)) | uint64_t{1} << 52;
  if (!toward_zero) significand += (uint64_t{1} << (dropped - 1)) - 1 + (significand >> dropped & 1);
  // The leading bit of the significand carries into the exponent.
  const uint64_t size =
      (static_cast<uint64_t>(std::max(exponent - 1, 0)) << encoding.fraction_bits) + (significand >> dropped);
  return sign | std::min(size, encoding.infinity() - (toward_zero ? 1 : 0));
}

double half_from_bits(uint64_t bits) {
  const uint64_t size = bits & 0x7fff;
  const double value = size >= 0x7c00  ? std::bit_cast<double>(uint64_t{0x7ff} << 52 | size << 42)
                       : size >= 0x400 ? std::bit_cast<double>((size + (uint64_t{1023 - 15} << 10)) << 42)
                                       : static_cast<double>(size) * 0x1p-24;
  return (bits & 0x8000) != 0 ? -value : value;
}

/// While one lives, the host's doubles round toward zero. A second rounding toward zero, to a narrower
/// format, then gives the same as a single one.
class HostRounding {
 public:
  explicit HostRounding(bool toward_zero) : changed_(toward_zero) {
    if (changed_) std::fesetround(FE_TOWARDZERO);
  }
  HostRounding(const HostRounding&) = delete;
  HostRounding& operator=(const HostRounding&) = delete;
  ~HostRounding() {
    if (changed_) std::fesetround(FE_TONEAREST);
  }

 private:
  bool changed_;
};

bool follows_rounding_mode(Op op) {
  return (op >= Op::real_add && op <= Op::multiply_add && op != Op::real_divide) || op == Op::ldexp;
}

bool is_fused(Op op, const Behaviour& device) {
  return op == Op::fused_multiply_add || (op == Op::fma ? device.fused_fma : device.contract);
}

template <class T>
T extreme(bool smallest, bool keep_nan, T a, T b) {
  if (std::isnan(a)) return keep_nan ? a : b;
  if (std::isnan(b)) return keep_nan ? b : a;
  return (smallest ? b < a : a < b) ? b : a;
}

/// Not inlined, so that the compiler can't move its arithmetic across a change of the rounding mode.
[[gnu::noinline]] uint64_t result_under_host_rounding(Op op, Format format, const FloatRules& rules,
                                                      uint64_t a_bits, uint64_t b_bits, uint64_t c_bits) {
  const FloatMode mode{rules[format].toward_zero && follows_rounding_mode(op), rules[format].flush};
  const double a = real_from_bits(format, a_bits, mode.flush);
  const double b = real_from_bits(format, b_bits, mode.flush);
  const auto bits = [&](double value) { return real_to_bits(format, value, mode); };
  int exponent = 0;
  switch (op) {
    case Op::real_add: return bits(a + b);
    case Op::real_subtract: return bits(a - b);
    case Op::real_multiply: return bits(a * b);
    case Op::fused_multiply_add:
    case Op::fma:
    case Op::multiply_add: {
      const double c = real_from_bits(format, c_bits, mode.flush);
      return bits(is_fused(op, rules.device) ? std::fma(a, b, c) : real_from_bits(format, bits(a * b)) + c);
    }
    case Op::real_min:
    case Op::real_max: return bits(extreme(op == Op::real_min, rules.device.min_max_keep_nan, a, b));
    case Op::number_min:
    case Op::number_max: return bits(extreme(op == Op::number_min, false, a, b));
    case Op::floor: return bits(std::floor(a));
    case Op::ceil: return bits(std::ceil(a));
    case Op::trunc: return bits(std::trunc(a));
    case Op::round: return bits(rules.device.round_ties_away ? std::round(a) : std::nearbyint(a));
    case Op::round_even: return bits(std::nearbyint(a));
    case Op::ldexp:
      return bits(std::ldexp(a, std::isnan(b) ? 0 : static_cast<int>(std::clamp(b, -4096.0, 4096.0))));
    case Op::significand: return bits(std::frexp(a, &exponent));
    case Op::exponent: return bits(std::isfinite(std::frexp(a, &exponent)) ? exponent : 0);
    case Op::relax:
      return rules.device.relaxed_is_half ? bits(half_from_bits(real_to_bits(Format::f16, a))) : a_bits;
    case Op::real_equal: return a == b;
    case Op::real_less: return a < b;
    case Op::real_at_most: return a <= b;
    default: return bits(function_result(op, format, rules, a, b));
  }
}

/// A double that rounds to every narrower format as the integer itself would.
double real_from_integer(uint64_t size, Format result, bool toward_zero) {
  const int dropped = std::max(static_cast<int>(std::bit_width(size)) - 53, 0);
  const uint64_t kept = size >> dropped << dropped;
  if (kept == size || toward_zero) return static_cast<double>(kept);
  return static_cast<double>(result == Format::f64 ? size : kept | uint64_t{1} << dropped);
}

/// A value out of range gives zero. The decoder marks that result as undefined.
uint64_t integer_from_real(double value) {
  if (value < 0) return value >= -0x1p63 ? static_cast<uint64_t>(static_cast<int64_t>(value)) : 0;
  return value < 0x1p64 ? static_cast<uint64_t>(value) : 0;
}

void convert_lanes(const Instruction& instruction, const Slot* slots, const Rows& rows,
                   const FloatRules& rules) {
  const Format from = instruction.format;
  const Format to = instruction.result;
  FloatMode mode = rules[to];
  if ((instruction.flags & Instruction::to_nearest) != 0) mode.toward_zero = false;
  if ((instruction.flags & Instruction::toward_zero) != 0) mode.toward_zero = true;
  const bool is_signed = (instruction.flags & Instruction::signed_integer) != 0;
  for (const uint16_t lane : rows.active) {
    uint64_t bits = rows.get(slots + instruction.results, is_wide(from), lane);
    double value = 0;
    if (is_real(from)) {
      value = real_from_bits(from, bits, rules[from].flush);
    } else if (from == Format::i32) {
      value = is_signed ? static_cast<double>(static_cast<int32_t>(bits)) : static_cast<double>(bits);
    } else {
      const bool negative = is_signed && static_cast<int64_t>(bits) < 0;
      value = real_from_integer(negative ? 0 - bits : bits, to, mode.toward_zero) * (negative ? -1 : 1);
    }
    bits = is_real(to) ? real_to_bits(to, value, mode) : integer_from_real(value);
    rows.set(slots, is_wide(to), lane, bits);
  }
}

/// The common f32 operations on the host's own floats. False if this is not one of them.
bool compute_natively(const Instruction& instruction, const Slot* slots, const Rows& rows,
                      const Behaviour& device) {
  uint32_t* out = rows[slots[0]];
  const uint32_t* a = rows[slots[1]];
  const uint32_t* b = rows[slots[std::min(instruction.operands, 2U)]];
  const uint32_t* c = rows[slots[instruction.operands]];
  const auto real = [](uint32_t bits) { return std::bit_cast<float>(bits); };
  const auto run = [&](auto function) {
    each_lane(out, a, b, c, rows.begin, rows.end, [=](uint32_t x, uint32_t y, uint32_t z) {
      return std::bit_cast<uint32_t>(function(real(x), real(y), real(z)));
    });
    return true;
  };
  switch (instruction.op) {
    case Op::real_add: return run([](float x, float y, float) { return x + y; });
    case Op::real_subtract: return run([](float x, float y, float) { return x - y; });
    case Op::real_multiply: return run([](float x, float y, float) { return x * y; });
    case Op::real_divide:
      return device.function_error == FunctionError::none && !device.divide_by_reciprocal &&
             run([](float x, float y, float) { return x / y; });
    case Op::fused_multiply_add:
    case Op::fma:
    case Op::multiply_add:
      if (!is_fused(instruction.op, device)) return run([](float x, float y, float z) { return x * y + z; });
      for (const uint16_t lane : rows.active)
        out[lane] = std::bit_cast<uint32_t>(std::fma(real(a[lane]), real(b[lane]), real(c[lane])));
      return true;
    case Op::real_min:
      return !device.min_max_keep_nan &&
             run([](float x, float y, float) { return extreme(true, false, x, y); });
    case Op::real_max:
      return !device.min_max_keep_nan &&
             run([](float x, float y, float) { return extreme(false, false, x, y); });
    case Op::real_equal: return run([](float x, float y, float) { return uint32_t{x == y}; });
    case Op::real_less: return run([](float x, float y, float) { return uint32_t{x < y}; });
    case Op::real_at_most: return run([](float x, float y, float) { return uint32_t{x <= y}; });
    default: return false;
  }
}

}  // namespace

double real_from_bits(Format format, uint64_t bits, bool flush) {
  const auto word = static_cast<uint32_t>(bits);
  const double value = format == Format::f32    ? std::bit_cast<float>(word)
                       : format == Format::f16  ? half_from_bits(bits)
                       : format == Format::bf16 ? std::bit_cast<float>(word << 16)
                                                : std::bit_cast<double>(bits);
  return flush && std::abs(value) < smallest_normal(format) ? std::copysign(0.0, value) : value;
}

uint64_t real_to_bits(Format format, double value, FloatMode mode) {
  if (mode.flush && std::abs(value) < smallest_normal(format)) value = std::copysign(0.0, value);
  if (format == Format::f64) return std::bit_cast<uint64_t>(value);
  if (format == Format::f32 && !mode.toward_zero && std::abs(value) <= std::numeric_limits<float>::max())
    return std::bit_cast<uint32_t>(static_cast<float>(value));
  return narrowed(encoding_of(format), value, mode.toward_zero);
}

uint64_t real_result(Op op, Format format, const FloatRules& rules, uint64_t a, uint64_t b, uint64_t c) {
  const HostRounding rounding(rules[format].toward_zero && follows_rounding_mode(op));
  // The volatile accesses keep the call between the two changes of mode.
  const volatile uint64_t first = a;
  const volatile uint64_t result = result_under_host_rounding(op, format, rules, first, b, c);
  return result;
}

void compute_reals(const Instruction& instruction, const Slot* slots, const Rows& rows,
                   const FloatRules& rules) {
  if (instruction.op == Op::convert) {
    convert_lanes(instruction, slots, rows, rules);
    return;
  }
  const Format format = instruction.format;
  const HostRounding rounding(rules[format].toward_zero && follows_rounding_mode(instruction.op));
  if (format == Format::f32 && !rules[format].flush &&
      compute_natively(instruction, slots, rows, rules.device))
    return;
  const bool wide = is_wide(format);
  const uint32_t width = wide ? 2 : 1;
  const Slot* a = slots + instruction.results;
  const Slot* c = a + instruction.operands - width;
  const Slot* b = std::min(a + width, c);
  for (const uint16_t lane : rows.active) {
    rows.set(slots, instruction.results == 2, lane,
             result_under_host_rounding(instruction.op, format, rules, rows.get(a, wide, lane),
                                        rows.get(b, wide, lane), rows.get(c, wide, lane)));
  }
}

}  // namespace opgate::interpreter
