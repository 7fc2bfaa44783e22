#pragma once

#include <cstdint>

#include "ops/tensor/tensor.hpp"

namespace opgate::cases {

// A long double holds any element of any dtype exactly, so it carries values between dtypes.

/// The finite limits of any dtype.
long double lowest_value(DType dtype);
long double highest_value(DType dtype);

/// Whether the value may stand for an element: any for a float dtype, else a whole number in range.
bool holds(DType dtype, long double value);

/// The bits of a value that the dtype `holds`, rounded to nearest even.
uint64_t encode_value(DType dtype, long double value);

long double element_value(const Tensor& tensor, int64_t index);

}  // namespace opgate::cases
