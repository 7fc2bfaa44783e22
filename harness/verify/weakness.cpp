#include "harness/verify/weakness.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "harness/verify/judge.hpp"
#include "ops/tensor/random.hpp"

namespace opgate {
namespace {

/// A case is weak if more than this share of its elements is unconstrained.
constexpr double kMostUnconstrained = 1.0 / 3;
/// An element's bound is wide if it allows an error of more than this share of the output's values.
constexpr double kWideBound = 0.25;

/// The constrained float elements of an output, or a fixed sample of them if it is large.
std::vector<Interval> sample_intervals(const Expected& expected) {
  constexpr int64_t kSampleSize = 512;
  const int64_t count = is_float(expected.dtype()) ? expected.numel() : 0;
  std::vector<Interval> sample;
  sample.reserve(std::min(count, kSampleSize));
  for (int64_t turn = 0; turn < std::min(count, kSampleSize); ++turn) {
    const int64_t index = count <= kSampleSize ? turn : static_cast<int64_t>(Random(0).at(turn) % count);
    if (!expected.is_unconstrained(index)) sample.push_back(expected.interval(index));
  }
  return sample;
}

double median_magnitude(const std::vector<Interval>& sample) {
  std::vector<double> sizes;
  for (const Interval& interval : sample) {
    if (std::isfinite(interval.want) && interval.want != 0) sizes.push_back(std::abs(interval.want));
  }
  if (sizes.empty()) return 0;
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle);
  return *middle;
}

/// The share of the constrained elements that may have a relative error above `limit`. A result near zero may
/// come from much larger terms, so an error is never divided by less than the typical magnitude.
double share_looser_than(const Expected& expected, double limit) {
  // Quantised blocks are judged by their fields, which is much stricter than their intervals.
  if (expected.predicate() && !expected.blocks().empty()) return 0;
  const std::vector<Interval> sample = sample_intervals(expected);
  if (sample.empty()) return 0;
  // No bound can be tighter for a result that underflows, as most results of a softmax with large logits do.
  const double underflow = float_format(expected.dtype()).min_normal;
  const auto count_loose = [&](double typical) {
    return std::ranges::count_if(sample, [&](const Interval& interval) {
      return allowed_error(interval) > underflow + limit * std::max(typical, std::abs(interval.want));
    });
  };
  // The typical magnitude can only lower the count, and finding it takes most of the time.
  if (count_loose(0) == 0) return 0;
  const double typical = median_magnitude(sample);
  return typical == 0 ? 0 : static_cast<double>(count_loose(typical)) / static_cast<double>(sample.size());
}

/// Whether outputs that are all zeros would pass, although the true outputs are not all zeros.
bool zeros_would_pass(std::span<const Expected> expected) {
  bool truly_zero = true;
  for (const Expected& output : expected) {
    const bool floats = is_float(output.dtype());
    for (int64_t index = 0; index < output.numel(); ++index) {
      if (output.is_unconstrained(index)) continue;
      if (!output.predicate() && !(floats ? output.admits(index, 0) : output.admits_integer(index, 0)))
        return false;
      truly_zero = truly_zero && (floats ? round_to(output.dtype(), output.interval(index).want) == 0
                                         : output.integer(index) == 0);
    }
  }
  if (truly_zero) return false;
  // A predicate, such as a tolerance on integers, needs whole tensors.
  std::vector<Tensor> zeros;
  zeros.reserve(expected.size());
  for (const Expected& output : expected) zeros.emplace_back(output.dtype(), output.shape());
  return all_pass(expected, zeros);
}

}  // namespace

double allowed_error(const Interval& interval) {
  if (!std::isfinite(interval.want)) return 0;
  if (std::isfinite(interval.lower) && std::isfinite(interval.upper))
    return std::max(interval.upper - interval.want, interval.want - interval.lower);
  // The result may overflow. That is a tight check, unless the interval also reaches zero.
  const double inner = interval.want > 0 ? interval.lower : interval.upper;
  return inner / interval.want > 0 ? 0 : std::abs(interval.want - inner);
}

double typical_magnitude(const Expected& expected) { return median_magnitude(sample_intervals(expected)); }

Weakness weakness_of(std::span<const Expected> expected) {
  double elements = 0;
  double unconstrained = 0;
  double wide = 0;
  for (const Expected& output : expected) {
    const int64_t constrained = output.numel() - output.count_unconstrained();
    elements += static_cast<double>(output.numel());
    unconstrained += static_cast<double>(output.numel() - constrained);
    wide += share_looser_than(output, kWideBound) * static_cast<double>(constrained);
  }
  if (unconstrained > kMostUnconstrained * elements) return Weakness::unconstrained;
  if (zeros_would_pass(expected)) return Weakness::zeros_pass;
  return 2 * (wide + unconstrained) > elements ? Weakness::wide_bound : Weakness::none;
}

bool is_varied(std::span<const Expected> expected) {
  return std::ranges::any_of(expected, [](const Expected& output) {
    for (int64_t index = 0; index < output.numel(); ++index) {
      const bool differs =
          is_float(output.dtype())
              ? output.interval(index).want != 0
              : output.integer(index) != (output.dtype() == DType::boolean ? output.integer(0) : 0);
      if (differs) return true;
    }
    return false;
  });
}

bool is_tight(std::span<const Expected> expected) {
  return std::ranges::none_of(expected, [](const Expected& output) {
    if (!is_float(output.dtype())) return false;
    // The steps around the sums round in the working format, and the result once more in its own.
    const double working = float_format(output.dtype() == DType::f64 ? DType::f64 : DType::f32).epsilon;
    return share_looser_than(output, 128 * working + 4 * float_format(output.dtype()).epsilon) > 0.5;
  });
}

}  // namespace opgate
