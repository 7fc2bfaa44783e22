#pragma once

#include "ops/elementwise/formula.hpp"

// Division with an integer quotient, and its remainder, for floats and for integers.

namespace opgate::elementwise {

/// The floor of the true quotient, and its remainder, which has the divisor's sign.
Formula floor_division();
Formula floor_remainder();

/// The truncation of the rounded quotient, as in PyTorch.
Formula truncating_division();
/// The remainder after truncating the true quotient. It has the dividend's sign.
Formula truncating_remainder();

}  // namespace opgate::elementwise
