#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "ops/tensor/dtype.hpp"
#include "ops/tensor/wide_float.hpp"

namespace opgate {

/// Throws std::logic_error if the dtype is not a float.
const FloatFormat& float_format(DType dtype);

enum class Rounding : uint8_t { nearest_even, down, up };

/// The low bits of a double that are zero in every normal number of the format.
constexpr uint64_t dropped_bits(const FloatFormat& format) {
  return (uint64_t{1} << (53 - format.digits)) - 1;
}

inline bool is_normal_or_zero(const FloatFormat& format, double value) {
  const double size = std::abs(value);
  return size <= format.max && (size >= format.min_normal || size == 0);
}

/// `round_to`, with no branch, for a value that `is_normal_or_zero` in the format with these `dropped_bits`.
inline double round_normal(double value, uint64_t dropped, Rounding rounding) {
  const auto bits = std::bit_cast<uint64_t>(value);
  const uint64_t if_negative = dropped & (0 - (bits >> 63));
  const uint64_t if_odd = (bits & (dropped + 1)) != 0 ? dropped & 1 : 0;
  const uint64_t carry = rounding == Rounding::nearest_even ? (dropped >> 1) + if_odd
                         : rounding == Rounding::down       ? if_negative
                                                            : dropped - if_negative;
  return std::bit_cast<double>((bits + carry) & ~dropped);
}

/// `round_to` without its shortcut.
double round_in_general(DType dtype, double value, Rounding rounding);

/// Rounds once to a float dtype, and keeps subnormals. For a value above the largest float, `down` gives that
/// float and `up` gives infinity. A double holds every value of every float dtype.
inline double round_to(DType dtype, double value, Rounding rounding = Rounding::nearest_even) {
  // The references round several times for each element, and mostly to a normal number of f32.
  constexpr FloatFormat kSingle{.digits = 24, .min_normal = 0x1p-126, .max = 0x1.fffffep127};
  if (dtype != DType::f32 || !is_normal_or_zero(kSingle, value))
    return round_in_general(dtype, value, rounding);
  return round_normal(value, dropped_bits(kSingle), rounding);
}
double round_to(DType dtype, WideFloat value, Rounding rounding = Rounding::nearest_even);

/// Convert between the bits of a float dtype and its value. Encoding rounds to nearest even.
uint64_t encode_float(DType dtype, double value);
double decode_float(DType dtype, uint64_t bits);

/// The spacing of the dtype's numbers at this magnitude.
double ulp(DType dtype, double value);

/// The distance from a to b, in steps between neighbouring numbers of the dtype. Neither may be NaN. The two
/// zeros count as one number.
uint64_t ulp_distance(DType dtype, double a, double b);

}  // namespace opgate
