#pragma once

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "ops/numerics/arithmetic.hpp"
#include "ops/numerics/exponential.hpp"

// The error of single functions on an exact argument: the entries of Vulkan's precision table that several
// ops share. Unlike the operations of Arithmetic, these do not flush a subnormal argument, because the result
// for the flushed argument is listed separately.

namespace opgate::elementwise {

/// The error, in ULP, that `strict` math allows for a function that Arithmetic does not have.
constexpr int kStrictUlps = 4;

/// A value with an absolute and a relative error.
template <class R>
Ball<R> within(const Arithmetic<R>& math, R value, std::type_identity_t<R> ulps,
               std::type_identity_t<R> absolute = 0) {
  return std::isfinite(value) ? math.rounded({value, absolute}, ulps) : Ball<R>{value};
}

/// Limits the value of a function at a finite x, because R itself may have overflowed. Any number above the
/// largest float represents such a value.
template <class R>
R capped(const Arithmetic<R>& math, R x, R value) {
  return std::isfinite(x) ? std::clamp(value, -2 * math.max(), 2 * math.max()) : value;
}

/// An absolute error from the precision table. `single` is the f32 entry; 16-bit arithmetic has its own.
template <class R>
R absolute_error(const Arithmetic<R>& math, double single) {
  return size_of(math.working()) == 2 ? 8 * math.epsilon() : single;
}

/// The error of exp and exp2 under `vulkan` math, in ULP. It stops growing where every result overflows or
/// underflows.
template <class R>
R exp_ulps(const Arithmetic<R>& math, R x) {
  constexpr R kBelowEveryLimit = 16;
  const R size = std::abs(x);
  return math.exp_ulps(size < kBelowEveryLimit ? size : std::min<R>(size, 2 * std::ilogb(math.max())));
}

/// The absolute error that `vulkan` math adds to the relative error of log and log2.
template <class R>
R log_slack(const Arithmetic<R>& math, R x) {
  return !math.strict() && x >= R{0.5} && x <= 2 ? absolute_error(math, 0x1p-21) : 0;
}

template <class R>
Ball<R> quotient(const Arithmetic<R>& math, R a, R b) {
  if (!std::isfinite(a) || !std::isfinite(b) || b == 0) return {a / b};
  if (math.strict()) return within(math, a / b, 2);
  return std::abs(b) > 1 / math.tiny() ? Ball<R>::unconstrained(a / b) : within(math, a / b, 2.5);
}

/// Under `vulkan` math, tanh is sinh / cosh, each computed from two exponentials. For |x| above 15, the error
/// bound is the same as at 15.
template <class R>
[[gnu::always_inline]] inline Ball<R> tanh_of(const Arithmetic<R>& math, R x) {
  const R value = quick_tanh(x);
  if (math.strict()) return within(math, value, kStrictUlps);
  const R ulps = math.exp_ulps(std::min<R>(std::abs(x), 15));
  return within(math, value, ulps + 4.5, ulps * math.epsilon());
}

/// The absolute error of erf under `vulkan` math.
template <class R>
R erf_error(const Arithmetic<R>& math) {
  return absolute_error(math, 0x1p-18);
}

/// The error of atan and atan2, in ULP.
template <class R>
R atan_ulps(const Arithmetic<R>& math) {
  if (math.strict()) return kStrictUlps;
  return size_of(math.working()) == 2 ? 5 : 4096;
}

}  // namespace opgate::elementwise
