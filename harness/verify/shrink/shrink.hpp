#pragma once

#include <chrono>
#include <functional>

#include "harness/cases/case.hpp"
#include "reports/results/results.hpp"

namespace opgate {

/// Gives a case's verdict. It must survive a kernel that crashes.
using Verdict = std::function<Result(const Case&)>;

/// A case that fails as this one did, with the same status and kind of diagnosis, and is as small and plain
/// as could be found by the deadline. It holds its data unless it is still large. The case must have its seed
/// and its poison pinned.
Case shrink(Case failing, const Result& failure, const Verdict& verdict,
            std::chrono::steady_clock::time_point deadline);

}  // namespace opgate
