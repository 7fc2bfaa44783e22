#include "backends/interpreter/code/integers.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <type_traits>
#include <utility>

namespace opgate::interpreter {
namespace {

template <class T>
constexpr T kAllBits = ~T{0};
template <class T>
constexpr T kTopBit = T{1} << (8 * sizeof(T) - 1);

template <class T>
T high_half_of_product(T a, T b) {
  constexpr int kHalf = 4 * sizeof(T);
  constexpr T kLow = kAllBits<T> >> kHalf;
  const T middle = (a >> kHalf) * (b & kLow) + ((a & kLow) * (b & kLow) >> kHalf);
  const T other = (a & kLow) * (b >> kHalf) + (middle & kLow);
  return (a >> kHalf) * (b >> kHalf) + (middle >> kHalf) + (other >> kHalf);
}

template <class T>
T reversed(T value) {
  T result = 0;
  for (size_t bit = 0; bit < 8 * sizeof(T); ++bit) result = result << 1 | (value >> bit & 1);
  return result;
}

template <class T>
[[gnu::always_inline]] inline T apply(Op op, T a, T b) {
  using Signed = std::make_signed_t<T>;
  constexpr T kShifts = 8 * sizeof(T) - 1;
  const auto x = static_cast<Signed>(a);
  const auto y = static_cast<Signed>(b);
  switch (op) {
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::multiply_high: return high_half_of_product(a, b);
    case Op::divide: return b == 0 ? 0 : a / b;
    case Op::divide_signed: return y == 0 ? 0 : y == -1 ? 0 - a : static_cast<T>(x / y);
    case Op::remainder: return b == 0 ? 0 : a % b;
    case Op::remainder_signed: return y == 0 || y == -1 ? 0 : static_cast<T>(x % y);
    case Op::shift_left: return a << (b & kShifts);
    case Op::shift_right: return a >> (b & kShifts);
    case Op::shift_right_signed: return static_cast<T>(x >> (b & kShifts));
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    case Op::min_signed: return static_cast<T>(std::min(x, y));
    case Op::max_signed: return static_cast<T>(std::max(x, y));
    case Op::count_bits: return std::popcount(a);
    case Op::lowest_bit: return a == 0 ? kAllBits<T> : static_cast<T>(std::countr_zero(a));
    case Op::highest_bit: return static_cast<T>(std::bit_width(a)) - 1;
    case Op::reverse_bits: return reversed(a);
    case Op::equal: return a == b;
    case Op::unequal: return a != b;
    case Op::less: return a < b;
    case Op::less_signed: return x < y;
    default: return 0;
  }
}

/// The smallest and the largest unsigned value that a partly undefined number can have.
template <class T>
struct Range {
  Range(T value, T undefined) : low(value & ~undefined), high(value | undefined) {}

  T low;
  T high;
};

/// The bits that vary among the numbers from `low` to `high`.
template <class T>
T varying_bits(T low, T high) {
  return low == high ? 0 : kAllBits<T> >> std::countl_zero(static_cast<T>(low ^ high));
}

/// For a minimum, a maximum or a comparison. Signed operands come with their sign bits flipped.
template <class T>
T undefined_in_order(Op op, Range<T> a, Range<T> b) {
  if (is_comparison(op)) return a.high < b.low || a.low >= b.high ? 0 : 1;
  const bool smaller = op == Op::min || op == Op::min_signed;
  if (a.high <= b.low) return smaller ? a.low ^ a.high : b.low ^ b.high;
  if (b.high <= a.low) return smaller ? b.low ^ b.high : a.low ^ a.high;
  return smaller ? varying_bits(std::min(a.low, b.low), std::min(a.high, b.high))
                 : varying_bits(std::max(a.low, b.low), std::max(a.high, b.high));
}

template <class T>
T undefined_in_product(Range<T> a, Range<T> b) {
  if (a.high == 0 || b.high == 0) return 0;
  // An undefined bit changes nothing below itself, shifted by the other factor's trailing zeros.
  const int lowest = std::min(std::countr_zero(static_cast<T>(a.low ^ a.high)) + std::countr_zero(b.high),
                              std::countr_zero(static_cast<T>(b.low ^ b.high)) + std::countr_zero(a.high));
  if (lowest >= static_cast<int>(8 * sizeof(T))) return 0;
  if (b.low == b.high && std::has_single_bit(b.low)) return (a.low ^ a.high) * b.low;
  if (a.low == a.high && std::has_single_bit(a.low)) return (b.low ^ b.high) * a.low;
  const bool wraps = high_half_of_product(a.high, b.high) != 0;
  return kAllBits<T> << lowest & (wraps ? kAllBits<T> : varying_bits<T>(a.low * b.low, a.high * b.high));
}

template <class T>
T undefined_after(Op op, T a, T a_undefined, T b, T b_undefined) {
  const T either = a_undefined | b_undefined;
  if (either == 0) return 0;
  const Range<T> x(a, a_undefined);
  const Range<T> y(b, b_undefined);
  switch (op) {
    case Op::add: return either | ((x.low + y.low) ^ (x.high + y.high));
    case Op::subtract: return either | ((x.low - y.high) ^ (x.high - y.low));
    case Op::multiply: return undefined_in_product(x, y);
    case Op::divide: return y.low == 0 ? kAllBits<T> : varying_bits<T>(x.low / y.high, x.high / y.low);
    case Op::remainder: return y.low == 0 ? kAllBits<T> : varying_bits<T>(0, y.high - 1);
    case Op::shift_left:
    case Op::shift_right:
    case Op::shift_right_signed:
      if (b_undefined == 0) return apply(op, a_undefined, b);
      return x.high == 0 ? 0 : op == Op::shift_right ? varying_bits<T>(0, x.high) : kAllBits<T>;
    case Op::bit_and: return either & x.high & y.high;
    case Op::bit_or: return either & ~x.low & ~y.low;
    case Op::bit_xor: return either;
    case Op::min:
    case Op::max:
    case Op::less: return undefined_in_order(op, x, y);
    case Op::min_signed:
    case Op::max_signed:
    case Op::less_signed:
      return undefined_in_order<T>(op, {a ^ kTopBit<T>, a_undefined}, {b ^ kTopBit<T>, b_undefined});
    case Op::count_bits: return varying_bits<T>(std::popcount(x.low), std::popcount(x.high));
    case Op::lowest_bit:
    case Op::highest_bit: return apply(op, x.low, b) == apply(op, x.high, b) ? 0 : kAllBits<T>;
    case Op::reverse_bits: return reversed(a_undefined);
    case Op::equal:
    case Op::unequal: return ((a ^ b) & ~either) != 0 ? 0 : 1;
    default: return kAllBits<T>;
  }
}

template <Op op>
void compute_words(const Slot* slots, const Rows& rows) {
  uint32_t* out = rows[slots[0]];
  const uint32_t* a = rows[slots[1]];
  const uint32_t* b = rows[slots[2]];
  constexpr bool kSlow = (op >= Op::multiply_high && op <= Op::remainder_signed) ||
                         (op >= Op::count_bits && op <= Op::reverse_bits);
  if constexpr (kSlow) {
    for (const uint16_t lane : rows.active) out[lane] = apply(op, a[lane], b[lane]);
  } else {
    each_lane(out, a, b, b, rows.begin, rows.end,
              [](uint32_t x, uint32_t y, uint32_t) { return apply(op, x, y); });
  }
}

template <size_t... ops>
constexpr auto word_kernels(std::index_sequence<ops...> /*unused*/) {
  return std::array{&compute_words<static_cast<Op>(ops)>...};
}

}  // namespace

uint64_t integer_result(Op op, bool wide, uint64_t a, uint64_t b) {
  return wide ? apply(op, a, b) : apply(op, static_cast<uint32_t>(a), static_cast<uint32_t>(b));
}

uint64_t undefined_bits(Op op, bool wide, Bits a, Bits b) {
  return wide ? undefined_after(op, a.value, a.undefined, b.value, b.undefined)
              : undefined_after<uint32_t>(op, a.value, a.undefined, b.value, b.undefined);
}

void compute_integers(const Instruction& instruction, const Slot* slots, const Rows& rows) {
  static constexpr auto kKernels =
      word_kernels(std::make_index_sequence<static_cast<size_t>(Op::less_signed) + 1>());
  if (!is_wide(instruction.format)) {
    kKernels[static_cast<size_t>(instruction.op)](slots, rows);
    return;
  }
  const Slot* in = slots + instruction.results;
  for (const uint16_t lane : rows.active) {
    rows.set(slots, instruction.results == 2, lane,
             apply(instruction.op, rows.get(in, true, lane), rows.get(in + 2, true, lane)));
  }
}

}  // namespace opgate::interpreter
