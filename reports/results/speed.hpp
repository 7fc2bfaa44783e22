#pragma once

#include <optional>
#include <vector>

#include "reports/results/results.hpp"

namespace opgate {

/// `values` must not be empty.
double median(std::vector<double> values);

/// The median absolute deviation, relative to the median, and scaled to match a standard deviation.
double relative_spread(std::vector<double> values);

/// One time for each repetition: the median of its samples.
std::vector<double> repetition_times(const Measurement& measurement);

/// The figures that reports show for a timed case.
struct Speed {
  double median_us = 0;          ///< The median over the repetitions.
  std::optional<double> spread;  ///< Between repetitions, if there are several.
  double gb_per_s = 0;
  double gflop_per_s = 0;
  /// The fraction of the device's peak bandwidth or peak arithmetic rate, whichever limits this case. Empty
  /// if the peaks are unknown.
  std::optional<double> share_of_peak;
  bool memory_bound = true;
};

/// The result must have a timing.
Speed speed_of(const Result& result, const Context& context);

}  // namespace opgate
