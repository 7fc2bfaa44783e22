#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "reports/results/results.hpp"

namespace opgate {

// The text about coverage and mutants. Control characters in it are already escaped.

/// A place that the cases did not test, in the form of a compiler's note: `FILE:LINE: WHAT`, then the source.
using Gap = std::vector<std::string>;

/// The runs of lines that no case reached, and the branches that always went the same way.
std::vector<Gap> coverage_gaps(const Results& results);
std::vector<Gap> surviving_mutants(const Results& results);

/// How much of each file was reached, and how many mutants were caught.
std::vector<std::string> describe_thoroughness(const Results& results);

}  // namespace opgate
