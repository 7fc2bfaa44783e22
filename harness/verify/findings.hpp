#pragma once

#include <vector>

#include "harness/verify/attempt.hpp"

namespace opgate {

/// What the attempt's backend found in the shaders during its last run; empty unless it is the interpreter. A
/// finding that affects only unconstrained elements is left out, and one that the kernel allows is marked.
std::vector<Finding> findings_of(const Attempt& attempt);

/// False for an allowed finding, and for a race of equal values.
bool may_change_results(const Finding& finding);

/// The first finding that is not allowed, or null. For wrong elements, it must be one that may change
/// results.
const Finding* explaining_finding(const Result& result);

/// Adds the findings that the result does not have yet, and takes its diagnosis from the one that explains
/// it. Returns whether it has a finding that is not allowed.
bool add_findings(std::vector<Finding> findings, Result& result);

}  // namespace opgate
