#pragma once

#include "harness/verify/attempt.hpp"

namespace opgate::diagnosis {

/// Runs a failed attempt's shaders on the interpreter, on a device with the same subgroup size, within a
/// budget of steps. Adds the findings to the result. Sets its diagnosis if there is a finding that is not
/// allowed, or if the result depends on the subgroup size. Does nothing if the backend runs no shaders, or
/// the interpreter can't.
void diagnose_on_interpreter(const Attempt& attempt, Result& result);

}  // namespace opgate::diagnosis
