#pragma once

#include <cstdint>

#include "ops/tensor/dtype.hpp"
#include "ops/tensor/wide_float.hpp"

namespace opgate {

/// Throws std::logic_error if the dtype is not a float.
const FloatFormat& float_format(DType dtype);

enum class Rounding : uint8_t { nearest_even, down, up };

/// Rounds once to a float dtype, and keeps subnormals. For a value above the largest float, `down` gives that
/// float and `up` gives infinity. A double holds every value of every float dtype.
double round_to(DType dtype, double value, Rounding rounding = Rounding::nearest_even);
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
