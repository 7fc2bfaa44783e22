#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "ops/tensor/wide_float.hpp"

// Exponentials for the references' inner loops. Those for double have an error of at most 4 ULP. They call
// no library function, so a loop over them can be vectorised.

namespace opgate {

/// The largest magnitude of an argument of `quick_exp` and `quick_expm1`.
constexpr double kLargestQuickArgument = 708;

/// exp(x) = power * (1 + excess), where `power` is a power of two.
struct ExpParts {
  explicit ExpParts(double x) {
    // ln 2 in two parts. The first is so short that its product with `twos` is exact.
    constexpr double kHigh = 0x1.62e42p-1;
    constexpr double kLow = 0x1.fdf473de6af28p-22;
    // Adding this rounds to an integer, and leaves the biased exponent in the low bits.
    constexpr double kShift = 0x1.8p52 + 1023;
    const double shifted = x * std::numbers::log2e + kShift;
    const double twos = shifted - kShift;
    const double rest = x - twos * kHigh - twos * kLow;
    power = std::bit_cast<double>(std::bit_cast<uint64_t>(shifted) << 52);

    // |rest| < 0.35, so the first term that the series leaves out is below 2^-55 of its sum.
    constexpr std::array kFactorials{6227020800., 479001600., 39916800., 3628800., 362880., 40320.,
                                     5040.,       720.,       120.,      24.,      6.,      2.};
    double tail = 0;
    for (const double factorial : kFactorials) tail = (tail + 1 / factorial) * rest;
    excess = rest + rest * tail;
  }

  double power;
  double excess;
};

inline double quick_exp(double x) {
  const ExpParts parts(x);
  return parts.power + parts.power * parts.excess;
}

inline double quick_expm1(double x) {
  const ExpParts parts(x);
  return parts.power - 1 + parts.power * parts.excess;
}

/// For any x.
inline double quick_tanh(double x) {
  const double excess = quick_expm1(2 * std::min(std::abs(x), 20.0));
  return std::copysign(excess / (excess + 2), x);
}

inline WideFloat quick_exp(WideFloat x) { return std::exp(x); }
inline WideFloat quick_tanh(WideFloat x) { return std::tanh(x); }

}  // namespace opgate
