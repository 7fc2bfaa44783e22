#include "harness/bench/interval.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

namespace opgate {
namespace {

/// P(|T| < t), where `angle` is atan(t / sqrt(freedom)). For whole degrees of freedom the series is finite.
double student_coverage(double angle, int64_t freedom) {
  const bool odd = freedom % 2 == 1;
  double term = odd ? std::cos(angle) : 1;
  double sum = 0;
  for (int64_t power = odd ? 1 : 0; power <= freedom - 2; power += 2) {
    sum += term;
    term *=
        std::cos(angle) * std::cos(angle) * static_cast<double>(power + 1) / static_cast<double>(power + 2);
  }
  return odd ? (angle + std::sin(angle) * sum) * 2 / std::numbers::pi : std::sin(angle) * sum;
}

struct TrimmedMean {
  double value = 0;
  double variance = 0;  ///< The variance of the mean, estimated from the winsorised sample.
  double freedom = 0;
};

TrimmedMean trimmed_mean(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  const size_t cut = values.size() / 5;
  const std::span middle = std::span(values).subspan(cut, values.size() - 2 * cut);
  const auto kept = static_cast<double>(middle.size());
  const double mean = std::accumulate(middle.begin(), middle.end(), 0.0) / kept;

  for (double& value : values) value = std::clamp(value, middle.front(), middle.back());
  const double centre =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return {mean, squares / (kept * (kept - 1)), kept - 1};
}

std::vector<double> logarithms(std::span<const double> times) {
  std::vector<double> logs(times.size());
  std::transform(times.begin(), times.end(), logs.begin(), [](double time) { return std::log(time); });
  return logs;
}

Ratio ratio_of(const TrimmedMean& difference, double risk) {
  const double margin =
      student_critical_value(risk, std::llround(difference.freedom)) * std::sqrt(difference.variance);
  return {std::exp(difference.value), std::exp(difference.value - margin),
          std::exp(difference.value + margin)};
}

}  // namespace

double student_critical_value(double risk, int64_t degrees_of_freedom) {
  double low = 0;
  double high = std::numbers::pi / 2;
  for (int step = 0; step < 50; ++step) {
    const double angle = (low + high) / 2;
    (student_coverage(angle, degrees_of_freedom) < 1 - risk ? low : high) = angle;
  }
  return std::tan(high) * std::sqrt(static_cast<double>(degrees_of_freedom));
}

Ratio independent_ratio(std::span<const double> before, std::span<const double> after, double risk) {
  const TrimmedMean a = trimmed_mean(logarithms(before));
  const TrimmedMean b = trimmed_mean(logarithms(after));
  const double variance = a.variance + b.variance;
  const double welch = a.variance * a.variance / a.freedom + b.variance * b.variance / b.freedom;
  return ratio_of({b.value - a.value, variance, welch > 0 ? variance * variance / welch : 1}, risk);
}

Ratio paired_ratio(std::span<const double> before, std::span<const double> after, double risk) {
  std::vector<double> differences = logarithms(after.first(std::min(before.size(), after.size())));
  for (size_t i = 0; i < differences.size(); ++i) differences[i] -= std::log(before[i]);
  return ratio_of(trimmed_mean(differences), risk);
}

}  // namespace opgate
