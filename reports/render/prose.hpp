#pragma once

#include <string>
#include <vector>

#include "reports/results/results.hpp"

namespace opgate {

// The sentences that all reports share. Control characters in them are already escaped.

/// Lines that name the device and the seed, and say how any times were measured.
std::vector<std::string> describe_run(const Results& results);

/// The label of a case that fails the gate: its status, or its trend if the comparison failed it.
const std::string& failure_kind(const Result& result);

/// Why one case fails the gate, in one line.
std::string failure_headline(const Result& result);

/// The details of a failure: message, kernels, worst elements, error map, diagnosis, and how to run it
/// again.
std::vector<std::string> failure_lines(const Result& result);

/// A key that is equal for failures that seem to share a cause.
std::string cause_of(const Result& result);

/// The cases that fail the run, except those that are shown with a finding. When there are many, those that
/// seem to share a cause form one group.
std::vector<std::vector<const Result*>> failure_groups(const Results& results);

}  // namespace opgate
