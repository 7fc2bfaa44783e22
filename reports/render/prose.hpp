#pragma once

#include <string>
#include <vector>

#include "reports/results/results.hpp"

namespace opgate {

// The sentences that every report shares. All of them are printable.

/// What ran on what, and for timings how they were taken: a line each.
std::vector<std::string> describe_run(const Results& results);

/// "44 cases: 43 pass, 1 fail", then any changes, then any shortfall.
std::string describe_totals(const Results& results);

/// The word for a case that fails the gate: its status, or its trend if the status is not to blame.
const std::string& failure_kind(const Result& result);

/// Why one case fails the gate, in one line.
std::string failure_headline(const Result& result);

/// All that is known of a failure: message, kernels, worst elements, error map, diagnosis, and how to run it
/// again.
std::vector<std::string> failure_lines(const Result& result);

/// A key that is equal for failures that seem to share a cause.
std::string cause_of(const Result& result);

/// The cases that fail the gate. When there are many, those that seem to share a cause form one group.
std::vector<std::vector<const Result*>> failure_groups(const Results& results);

}  // namespace opgate
