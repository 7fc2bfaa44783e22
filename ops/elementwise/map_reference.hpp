#pragma once

#include "ops/elementwise/formula.hpp"

namespace opgate::elementwise {

/// Applies a formula to every element, with broadcasting. It carries the inputs' radii, and lists the results
/// for each subset of the subnormal inputs flushed.
template <class R>
void evaluate_map(const Formula& formula, Evaluation<R>& evaluation);

}  // namespace opgate::elementwise
