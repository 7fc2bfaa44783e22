#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "ops/rows/read_row.hpp"

namespace opgate::reduce {

/// Error bounds for a row's mean and for its variance (the mean squared distance from the mean).
template <class R>
struct Moments {
  Ball<R> mean;
  Ball<R> variance;
  /// A lower limit for the variance. It is tighter than `variance.lower()`, and never negative.
  R least_variance = 0;
};

/// These bounds hold for the two-pass algorithm and for Welford's updates, in any order, but not for E[x^2] -
/// E[x]^2. docs/bounds/reduce.md derives them. The variance is NaN if the row is empty or holds NaN or
/// infinity.
template <class R>
Moments<R> bound_moments(const Arithmetic<R>& math, std::span<const Ball<R>> row) {
  const auto count = static_cast<R>(row.size());
  R sum = 0;
  R magnitude = 0;
  R squared_radii = 0;
  bool any_nan = false;
  for (const Ball<R>& x : row) {
    sum += x.value;
    magnitude += x.magnitude();
    squared_radii += x.radius * x.radius;
    any_nan |= std::isnan(x.value);
  }
  const R mean = sum / count;
  R squares = 0;
  for (const Ball<R>& x : row) squares += (x.value - mean) * (x.value - mean);
  const R variance = squares / count;

  const Moments<R> unknown{Ball<R>::unconstrained(mean), Ball<R>::unconstrained(variance)};
  if (!std::isfinite(squared_radii)) return unknown;
  // With an infinity in the row, a mean computed as a sum is infinite, but a running mean is NaN.
  if (std::isnan(variance)) return {any_nan ? Ball<R>{mean} : unknown.mean, {variance}};

  const R drift = growth(math, count + 8) * magnitude / count + (count + 8) * math.tiny() +
                  std::sqrt(squared_radii / count);
  const R shift = 2 * drift * std::sqrt(variance);
  const R rounding = growth(math, count + 32) * (variance + shift + drift * drift) + 2 * math.tiny();
  const Ball<R> spread{variance, shift + drift * drift + rounding};
  // Welford's method squares the mean when it merges the first group into an empty one, which may overflow.
  if (!(2 * (count * spread.magnitude() + mean * mean) <= math.max())) return unknown;
  return {{mean, drift}, spread, std::max(variance - shift - rounding, R{0})};
}

}  // namespace opgate::reduce
