#pragma once

#include <cstddef>
#include <functional>

#include "harness/check/checker.hpp"

namespace opgate {

/// Draws cases for the lines and branches of a user's shader that `reach` lacks. It tries random cases, and
/// sizes and values near the constants of the branches that were missed. Those that reach something new, or
/// fail, become tasks of the workload, and are checked on all the simulated devices. `take` gets their
/// results, and returns false to stop. The cases depend only on the kernel and on `reach`.
Ending check_further_cases(Workload& workload, const Candidate& kernel, Reach& reach, Pool& pool,
                           const CheckOptions& options, const std::function<bool(size_t task, Result)>& take);

}  // namespace opgate
