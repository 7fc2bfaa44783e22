#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "ops/rows/read_row.hpp"

namespace opgate::reduce {

/// What a kernel may hold for a row's mean, and for its mean square about that.
template <class R>
struct Moments {
  Ball<R> mean;
  Ball<R> variance;
  /// The least variance. It is nearer than the ball's end, and not negative.
  R least_variance = 0;
};

/// Bounds that hold for two passes and for Welford's updates, in any order, but not for E[x^2] - E[x]^2.
/// docs/bounds/reduce.md derives them. The variance of an empty row, or with NaN or infinity, is NaN.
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
  // An infinity leaves a summed mean infinite, and a running one NaN.
  if (std::isnan(variance)) return {any_nan ? Ball<R>{mean} : unknown.mean, {variance}};

  const R drift = growth(math, count + 8) * magnitude / count + (count + 8) * math.tiny() +
                  std::sqrt(squared_radii / count);
  const R shift = 2 * drift * std::sqrt(variance);
  const R rounding = growth(math, count + 32) * (variance + shift + drift * drift) + 2 * math.tiny();
  const Ball<R> spread{variance, shift + drift * drift + rounding};
  // Merging a first group into an empty one squares its mean.
  if (!(2 * (count * spread.magnitude() + mean * mean) <= math.max())) return unknown;
  return {{mean, drift}, spread, std::max(variance - shift - rounding, R{0})};
}

}  // namespace opgate::reduce
