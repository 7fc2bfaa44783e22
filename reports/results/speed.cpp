#include "reports/results/speed.hpp"

#include <algorithm>
#include <cmath>

namespace opgate {

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double relative_spread(std::vector<double> values) {
  constexpr double kNormalScale = 1.4826;
  const double centre = median(values);
  for (double& value : values) value = std::abs(value / centre - 1);
  return kNormalScale * median(values);
}

std::vector<double> repetition_times(const Measurement& measurement) {
  std::vector<double> times(measurement.samples_us.size());
  std::transform(measurement.samples_us.begin(), measurement.samples_us.end(), times.begin(), median);
  return times;
}

Speed speed_of(const Result& result, const Context& context) {
  const std::vector<double> times = repetition_times(*result.timing);
  Speed speed{.median_us = median(times)};
  if (times.size() > 1) speed.spread = relative_spread(times);
  speed.gb_per_s = result.timing->bytes / speed.median_us / 1e3;
  speed.gflop_per_s = result.timing->flops / speed.median_us / 1e3;

  if (context.peak_gb_per_s && context.peak_gflop_per_s) {
    const bool narrow = result.dtype == "f16" || result.dtype == "bf16";
    const double matrix_peak = narrow ? context.peak_matrix_gflop_per_s.value_or(0) : 0;
    const double of_arithmetic = speed.gflop_per_s / std::max(*context.peak_gflop_per_s, matrix_peak);
    const double of_bandwidth = speed.gb_per_s / *context.peak_gb_per_s;
    speed.memory_bound = of_bandwidth >= of_arithmetic;
    speed.share_of_peak = std::max(of_bandwidth, of_arithmetic);
  }
  return speed;
}

}  // namespace opgate
