#pragma once

#include <functional>

#include "backends/backend.hpp"
#include "reports/results/results.hpp"

namespace opgate {

/// How one repetition is taken.
struct Sampling {
  double warmup_seconds = 0;
  double budget_seconds = 0;  ///< The longest time to collect samples.
  bool cold = false;
};

/// Seconds since any fixed moment.
using WallClock = std::function<double()>;
double wall_seconds();

/// Warms up for a fixed time, then takes samples until the median is steady or the budget is used up. A fast
/// graph runs many times in each sample. The result has one repetition; `bytes` and `flops` are not set.
Measurement take_samples(Executable& executable, const Sampling& sampling,
                         const WallClock& now = wall_seconds);

}  // namespace opgate
