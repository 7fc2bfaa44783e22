#pragma once

#include <cmath>
#include <limits>

namespace opgate {

/// A number with an error bound: a correct kernel computes something within `radius` of `value`. R is double,
/// or WideFloat when the op has a 64-bit operand. If `value` is NaN or infinite, the kernel must give exactly
/// that. An infinite radius means that any result passes: the number is "unconstrained".
template <class R>
struct Ball {
  R value = 0;
  R radius = 0;

  /// `value` is used only in reports.
  static Ball unconstrained(R value = 0) { return {value, std::numeric_limits<R>::infinity()}; }

  bool is_unconstrained() const { return !(radius < std::numeric_limits<R>::infinity()); }
  R lower() const { return value - radius; }
  R upper() const { return value + radius; }
  /// The largest absolute value within the bound.
  R magnitude() const { return std::abs(value) + radius; }
  Ball operator-() const { return {-value, radius}; }
};

}  // namespace opgate
