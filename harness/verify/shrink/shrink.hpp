#pragma once

#include <chrono>
#include <functional>

#include "harness/cases/case.hpp"
#include "reports/results/results.hpp"

namespace opgate {

/// Runs a case and returns its result. It must return even if the kernel crashes.
using Verdict = std::function<Result(const Case&)>;

/// Returns the smallest and simplest case, found before the deadline, that fails with the same status and
/// kind of diagnosis. It holds its input data unless it is still large. `failing` must have a fixed seed and
/// poison.
Case shrink(Case failing, const Result& failure, const Verdict& verdict,
            std::chrono::steady_clock::time_point deadline);

}  // namespace opgate
