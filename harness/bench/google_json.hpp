#pragma once

#include "reports/results/results.hpp"

namespace opgate {

/// Google Benchmark's report of the timed cases, with their ids as names: each repetition, then its
/// aggregates.
///
/// Repetitions of all cases take turns, in an order that the library can't follow, so it is given each one's
/// time afterwards, as a manual time.
Json google_benchmark_json(const Results& results);

}  // namespace opgate
