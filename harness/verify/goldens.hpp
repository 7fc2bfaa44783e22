#pragma once

#include "harness/verify/result_builder.hpp"

namespace opgate {

/// Compares a case's goldens with the reference, for a case that sets no tolerance. The device's outputs play
/// no part. Goldens must lie within the derived bound. A bound that is carried through several nodes soon
/// becomes too wide to mean anything, and then they must also lie within a default tolerance.
void judge_goldens(const Attempt& attempt, const Case& the_case, ResultBuilder& builder);

}  // namespace opgate
