#pragma once

#include <cmath>
#include <limits>

namespace opgate {

/// A number with an error bound: a correct kernel holds something within `radius` of `value`.
/// R is double, or long double when the op has a 64-bit operand. A value that is NaN or infinite
/// must be just that. An infinite radius means that nothing is known: the number is unconstrained.
template <class R>
struct Ball {
  R value = 0;
  R radius = 0;

  /// `value` is kept only to be shown.
  static Ball unconstrained(R value = 0) { return {value, std::numeric_limits<R>::infinity()}; }

  bool is_unconstrained() const { return !(radius < std::numeric_limits<R>::infinity()); }
  R lower() const { return value - radius; }
  R upper() const { return value + radius; }
  /// The largest magnitude that it may have.
  R magnitude() const { return std::abs(value) + radius; }
  Ball operator-() const { return {-value, radius}; }
};

}  // namespace opgate
