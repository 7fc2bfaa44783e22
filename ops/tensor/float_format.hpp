#pragma once

#include <cstdint>

#include "ops/tensor/dtype.hpp"

namespace opgate {

/// The constants of a float dtype.
struct FloatFormat {
  int digits;        ///< Significand bits, the hidden one included.
  int min_exponent;  ///< Of the smallest normal number.
  int max_exponent;  ///< Of the largest finite number.
  double epsilon;    ///< One whole ULP of 1.
  double min_normal;
  double max;
};

const FloatFormat& float_format(DType dtype);

enum class Rounding : uint8_t { nearest_even, down, up };

/// Rounds once to a float dtype, keeping subnormals. `down` takes a value past the largest float to
/// that float, and `up` to infinity. Every float dtype's values fit a double.
double round_to(DType dtype, double value, Rounding rounding = Rounding::nearest_even);
double round_to(DType dtype, long double value, Rounding rounding = Rounding::nearest_even);

/// Between a float dtype's bits and its value. Encoding rounds to nearest even.
uint64_t encode_float(DType dtype, double value);
double decode_float(DType dtype, uint64_t bits);

/// The spacing of the dtype's numbers at this magnitude.
double ulp(DType dtype, double value);

/// How many of the dtype's numbers one steps over from a to b, neither NaN. The zeros count as one.
uint64_t ulp_distance(DType dtype, double a, double b);

}  // namespace opgate
