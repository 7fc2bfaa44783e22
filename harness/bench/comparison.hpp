#pragma once

#include <cstddef>
#include <span>

#include "reports/results/results.hpp"

namespace opgate {

/// If either side has fewer repetitions than this, the change is inconclusive.
inline constexpr size_t kFewestRepetitions = 5;

struct ComparisonRule {
  double threshold = 0.05;  ///< Relative changes up to this size count as no change.
  bool strict = false;      ///< An inconclusive change fails the gate.
  /// Repetition i of one side ran just before or after repetition i of the other.
  bool paired = false;
  /// The total number of confidence intervals. The chance that any of them misses its true ratio is 1%.
  size_t intervals = 1;
  /// How much the machine's own speed may have changed between the two sides, as ratios of time.
  double least_drift = 1;
  double most_drift = 1;
};

/// The trend is slower or faster if the whole interval is beyond the threshold, the same if the whole
/// interval is within it, and otherwise inconclusive. Each list has one time for each repetition.
Change compare_times(std::span<const double> before, std::span<const double> after,
                     const ComparisonRule& rule);

/// Compares the times if both results have one, and otherwise the statuses.
Change compare_case(const Result& before, const Result& after, const ComparisonRule& rule);

/// Adds to the rule the drift between the two runs' measured peaks. The kernels that measure peaks never
/// change, so with the same driver a different peak means that the machine's speed changed.
ComparisonRule allowing_drift(ComparisonRule rule, const Context& before, const Context& after);

/// Returns `after` with a change for each case, plus a result for each case that is missing from it. Throws
/// Error if the two documents measure different things.
Results compare_runs(const Results& before, Results after, ComparisonRule rule, bool any_device);

}  // namespace opgate
