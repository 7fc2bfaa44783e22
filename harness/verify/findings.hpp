#pragma once

#include <vector>

#include "harness/verify/attempt.hpp"

namespace opgate {

/// What the attempt's backend found in the shaders during its last run; empty unless it is the interpreter. A
/// finding that affects only unconstrained elements is left out, and one that the kernel allows is marked.
std::vector<Finding> findings_of(const Attempt& attempt);

/// Adds the findings that the result does not have yet. The first that is not allowed becomes its diagnosis.
/// Returns whether there is such a finding.
bool add_findings(std::vector<Finding> findings, Result& result);

}  // namespace opgate
