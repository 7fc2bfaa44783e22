#pragma once

#include "ops/elementwise/formula.hpp"

namespace opgate::elementwise {

/// Applies a formula to every element, with broadcasting. It propagates the inputs' error bounds. It also
/// allows the result for each combination of subnormal inputs flushed to zero.
template <class R>
void evaluate_map(const Formula& formula, Evaluation<R>& evaluation);

}  // namespace opgate::elementwise
