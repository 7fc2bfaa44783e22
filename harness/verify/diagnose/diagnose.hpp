#pragma once

#include "harness/verify/attempt.hpp"

namespace opgate {

/// Looks for the cause of a failure, and adds it to the result. The interpreter goes first. If it finds
/// nothing, and the result has no diagnosis yet, experiments run the kernel again with one thing changed at a
/// time. The attempt's runner holds other data afterwards. This is a `Diagnoser`.
void diagnose(const Attempt& attempt, const Observation& seen, Result& result);

}  // namespace opgate
