#pragma once

#include <cstdint>

#include "ops/tensor/tensor.hpp"
#include "ops/tensor/wide_float.hpp"

namespace opgate::cases {

// A WideFloat holds any element of any dtype exactly, so it carries values between dtypes.

/// The finite limits of any dtype.
WideFloat lowest_value(DType dtype);
WideFloat highest_value(DType dtype);

/// Whether an element of the dtype can take this value. A float dtype takes any value, with rounding. Other
/// dtypes take the whole numbers in their range.
bool holds(DType dtype, WideFloat value);

/// The bits of a value that the dtype `holds`, rounded to nearest even.
uint64_t encode_value(DType dtype, WideFloat value);

WideFloat element_value(const Tensor& tensor, int64_t index);

}  // namespace opgate::cases
