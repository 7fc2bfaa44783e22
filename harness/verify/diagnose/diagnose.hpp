#pragma once

#include <optional>

#include "harness/verify/attempt.hpp"
#include "reports/results/diagnosis.hpp"

namespace opgate {

/// Looks for the cause of a failure by running the kernel again with one thing changed at a time. The
/// attempt's runner holds other data afterwards. Returns nothing if no experiment finds evidence.
std::optional<Diagnosis> diagnose_by_experiments(const Attempt& attempt, const Observation& seen);

}  // namespace opgate
