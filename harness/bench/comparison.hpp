#pragma once

#include <cstddef>
#include <span>

#include "reports/results/results.hpp"

namespace opgate {

/// With fewer on either side a change is inconclusive.
inline constexpr size_t kFewestRepetitions = 5;

struct ComparisonRule {
  double threshold = 0.05;  ///< The relative change that counts.
  bool strict = false;      ///< An inconclusive change fails the gate.
  /// Repetition i of one side was taken beside repetition i of the other.
  bool paired = false;
  /// How many intervals are drawn in all. The chance that any one of them misses stays at 1%.
  size_t intervals = 1;
  /// How much the machine's own speed may have changed between the two sides, as ratios of time.
  double least_drift = 1;
  double most_drift = 1;
};

/// Slower or faster if the whole interval lies beyond the threshold, the same if it all lies within, and
/// otherwise inconclusive. The times are one for each repetition.
Change compare_times(std::span<const double> before, std::span<const double> after,
                     const ComparisonRule& rule);

/// By status, and by time where both have one.
Change compare_case(const Result& before, const Result& after, const ComparisonRule& rule);

/// The rule, with the drift that the two runs' measured peaks show. Those come from kernels that never
/// change, so on one driver a change in them is the machine's.
ComparisonRule allowing_drift(ComparisonRule rule, const Context& before, const Context& after);

/// `after` with a change on each case, and with the cases that it lacks. Throws Error for two documents that
/// measure different things.
Results compare_runs(const Results& before, Results after, ComparisonRule rule, bool any_device);

}  // namespace opgate
