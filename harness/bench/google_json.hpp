#pragma once

#include "reports/results/results.hpp"

namespace opgate {

/// Google Benchmark's report of the timed cases, with their ids as names: each repetition, then its
/// aggregates.
///
/// The library can't interleave repetitions in the order that opgate uses. So opgate measures first, and then
/// gives the library each repetition's time as a manual time.
Json google_benchmark_json(const Results& results);

}  // namespace opgate
