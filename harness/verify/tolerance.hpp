#pragma once

#include "harness/cases/case.hpp"
#include "ops/numerics/expected.hpp"

namespace opgate {

/// The values that a tolerance allows around `want`. NaN matches NaN, an infinity only itself, and
/// -0 equals +0. `output` is the position of `want` among the outputs that are judged together.
Expected within_tolerance(const Tensor& want, const Tolerance& tolerance, size_t output);

/// The same around a reference's rounded values. Elements that the op leaves undefined stay unconstrained,
/// and any valid answer to a tie still passes.
Expected within_tolerance(const Expected& reference, const Tolerance& tolerance, size_t output);

}  // namespace opgate
