#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "ops/graph/reference.hpp"
#include "support/os/simd.hpp"

namespace opgate::norm {

// The steps that all the norms share. docs/bounds/norm.md derives their bounds.

/// 1 / sqrt(variance + eps), for a variance that is at least `least`.
template <class R>
Ball<R> inverse_deviation(const Arithmetic<R>& math, Ball<R> variance, R least, double eps) {
  const R value = 1 / std::sqrt(variance.value + eps);
  if (variance.is_unconstrained()) return Ball<R>::unconstrained(value);
  if (std::isnan(variance.value) || variance.value == std::numeric_limits<R>::infinity()) return {value};

  const auto slack = [&](R end) {
    return 2 * math.epsilon() * (std::abs(end) + std::abs(eps)) + 2 * math.tiny();
  };
  const R lower = least + eps - slack(least);
  const R upper = variance.upper() + eps + slack(variance.upper());
  if (upper < 0 && math.strict()) return {value};
  if (!(lower > 0 && upper <= math.max())) return Ball<R>::unconstrained(value);
  // A `vulkan` kernel may divide by a square root, or use pow(v, -0.5), which loses more as |log2 v| grows.
  const R octaves = std::max(std::abs(std::log2(lower)), std::abs(std::log2(upper)));
  const R ulps = math.strict() ? 4 : 8 + R{2.5} * octaves;
  return math.rounded(Arithmetic<R>::hull(value, 1 / std::sqrt(lower), 1 / std::sqrt(upper)), ulps);
}

/// (x - center) * rstd * weight + bias.
template <class R>
struct Normalization {
  Ball<R> center;
  Ball<R> rstd;
  Ball<R> weight{1};
  Ball<R> bias;

  /// The bound holds for any order of the products, and for the folded form x * gain + (bias - center *
  /// gain).
  Ball<R> apply(const Arithmetic<R>& math, Ball<R> x) const {
    const Ball<R> y = within_range(math.format(), x);
    return is_in_range(math.format(), x) ? y : beyond_range(math, x, y.value);
  }

  bool is_in_range(const FloatFormat& format, Ball<R> x) const {
    return reach(x) + bias.magnitude() <= format.max;
  }

  /// `apply`, if `is_in_range`.
  Ball<R> within_range(const FloatFormat& format, Ball<R> x) const {
    const R deviation = x.value - center.value;
    const R value = deviation * rstd.value * weight.value + bias.value;
    const R epsilon = format.epsilon;
    const R gain = rstd.magnitude() * weight.magnitude();
    const R gain_error = rstd.radius * weight.magnitude() + weight.radius * rstd.value + 4 * epsilon * gain;
    const R deviation_error = x.radius + center.radius + 3 * epsilon * std::abs(center.value);
    return {value, deviation_error * gain * (1 + 4 * epsilon) + std::abs(deviation) * gain_error +
                       bias.radius + 2 * epsilon * bias.magnitude() + 4 * R{format.min_normal} * reach(x)};
  }

 private:
  R amplification() const { return (1 + rstd.magnitude()) * (1 + weight.magnitude()); }
  /// No intermediate result is larger than this, and flushing one adds an error of at most `tiny` times this.
  R reach(Ball<R> x) const { return (1 + x.magnitude() + center.magnitude()) * amplification(); }

  /// NaN gives NaN. An infinite x gives the true result, unless the gain may have been flushed. For other
  /// infinities and overflows the result depends on the kernel's formula, so it is unconstrained.
  Ball<R> beyond_range(const Arithmetic<R>& math, Ball<R> x, R value) const {
    const auto operands = {x, center, rstd, weight, bias};
    const auto unknown = Ball<R>::unconstrained(value);
    const auto is_nan = [](Ball<R> b) { return std::isnan(b.value) && !b.is_unconstrained(); };
    if (std::ranges::any_of(operands, is_nan)) return {value};
    const R fixed_reach = (1 + center.magnitude()) * amplification() + bias.magnitude();
    if (!std::isinf(x.value) || x.is_unconstrained() || !(fixed_reach <= math.max())) return unknown;
    const R least_gain =
        std::clamp(rstd.lower(), R{0}, R{1}) * std::min(std::abs(weight.value) - weight.radius, R{1});
    return rstd.magnitude() == 0 || least_gain >= 2 * math.tiny() ? Ball<R>{value} : unknown;
  }
};

/// Normalises a row whose elements have a weight and a bias each.
template <class R>
std::vector<Ball<R>> normalize_row(const Arithmetic<R>& math, Ball<R> center, Ball<R> rstd,
                                   std::span<const Ball<R>> x, std::span<const Ball<R>> weights,
                                   std::span<const Ball<R>> biases) {
  std::vector<Ball<R>> row(x.size());
  const auto step = [=](size_t k) { return Normalization<R>{center, rstd, weights[k], biases[k]}; };
  const bool all_in_range = vectorised([=, format = math.format(), y = row.data()] {
    int64_t others = 0;
    for (size_t k = 0; k < x.size(); ++k) {
      others += step(k).is_in_range(format, x[k]) ? 0 : 1;
      y[k] = step(k).within_range(format, x[k]);
    }
    return others == 0;
  });
  for (size_t k = 0; k < x.size() && !all_in_range; ++k) row[k] = step(k).apply(math, x[k]);
  return row;
}

/// An element of an optional input.
template <class R>
Ball<R> element_or(const Evaluation<R>& e, size_t input, int64_t index, R absent) {
  return e.call.has(input) ? e.in[input][index] : Ball<R>{absent};
}

}  // namespace opgate::norm
