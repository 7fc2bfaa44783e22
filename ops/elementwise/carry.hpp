#pragma once

#include "ops/elementwise/formula.hpp"

namespace opgate::elementwise {

/// Propagates the arguments' error bounds: the result contains the formula's answers for all arguments within
/// their radii. It evaluates the formula at both ends of each argument's range, and at every point between
/// them where the formula's trend says that it may turn. If the arguments span one discontinuity, the
/// answer has the two results on its sides.
template <class R>
Answer<R> carry_radii(const Formula& formula, const Arithmetic<R>& math, const Arguments<R>& values,
                      const Arguments<R>& radii);

}  // namespace opgate::elementwise
