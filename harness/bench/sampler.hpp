#pragma once

#include <functional>

#include "backends/backend.hpp"
#include "reports/results/results.hpp"

namespace opgate {

/// How one repetition is taken.
struct Sampling {
  double warmup_seconds = 0;
  double budget_seconds = 0;  ///< For the samples, if they don't settle before.
  bool cold = false;
};

/// Seconds since any fixed moment.
using WallClock = std::function<double()>;
double wall_seconds();

/// Warms up by time, then samples until the median is steady or the budget ends. A quick graph is run many
/// times a sample. The measurement has one repetition, and neither bytes nor flops.
Measurement take_samples(Executable& executable, const Sampling& sampling,
                         const WallClock& now = wall_seconds);

}  // namespace opgate
