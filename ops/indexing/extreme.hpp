#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "ops/numerics/arithmetic.hpp"

namespace opgate::indexing {

/// The largest or the smallest of some numbers, or NaN if one of them is NaN.
template <class R>
Ball<R> bound_extreme(const Arithmetic<R>& math, std::span<const Ball<R>> terms, bool smallest) {
  R value = -std::numeric_limits<R>::infinity();
  R lower = value;
  R upper = value;
  bool has_nan = false;
  for (const Ball<R>& term : terms) {
    const Ball<R> x = math.operand(smallest ? -term : term);
    if (x.is_unconstrained()) return Ball<R>::unconstrained(term.value);
    has_nan = has_nan || std::isnan(x.value);
    value = std::max(value, x.value);
    lower = std::max(lower, x.lower());
    upper = std::max(upper, x.upper());
  }
  if (has_nan) return {std::numeric_limits<R>::quiet_NaN()};
  const Ball<R> largest = std::isinf(value) ? Ball<R>{value} : Arithmetic<R>::hull(value, lower, upper);
  return smallest ? -largest : largest;
}

}  // namespace opgate::indexing
