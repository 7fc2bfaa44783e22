#pragma once

#include "harness/cases/case.hpp"
#include "ops/numerics/expected.hpp"

namespace opgate {

/// What a case's own tolerance allows about these values. NaN matches NaN, an infinity only itself, and
/// -0 equals +0. `output` is their place among the outputs that are judged together.
Expected within_tolerance(const Tensor& want, const Tolerance& tolerance, size_t output);

/// The same about a reference's rounded values. What the op leaves undefined or open stays so.
Expected within_tolerance(const Expected& reference, const Tolerance& tolerance, size_t output);

}  // namespace opgate
