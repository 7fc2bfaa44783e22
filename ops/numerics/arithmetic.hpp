#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/numerics/ball.hpp"
#include "ops/numerics/precision.hpp"
#include "ops/tensor/float_format.hpp"
#include "ops/tensor/wide_float.hpp"

namespace opgate {

/// Models the floating-point operations of a kernel, on numbers with an error bound (Ball). Each operation
/// propagates its operands' errors and adds its own: a whole ULP, because Vulkan may round in either
/// direction, plus the smallest normal number if the result is inexact or may be subnormal. A subnormal
/// operand may be flushed to zero. If an operand may have overflowed, the result is unconstrained.
template <class R>
class Arithmetic {
 public:
  using Number = Ball<R>;

  /// `working` is the dtype in which the kernel computes.
  Arithmetic(DType working, const Precision& precision);
  Arithmetic(DType working, Math math) : Arithmetic(working, Precision{.math = math}) {}

  DType working() const { return working_; }
  const Precision& precision() const { return precision_; }
  bool strict() const { return precision_.math == Math::strict; }
  /// Constants of the working dtype: one ULP of 1, the smallest normal number and the largest finite number.
  R epsilon() const { return format_.epsilon; }
  R tiny() const { return format_.min_normal; }
  R max() const { return format_.max; }
  const FloatFormat& format() const { return format_; }

  /// A constant or an attribute. The kernel rounds it to the working dtype.
  Number constant(R value) const;

  /// Adds the error of an operation whose result is within `ulps` of the true result.
  Number rounded(Number exact, R ulps = 1) const {
    if (std::isfinite(exact.value)) exact.radius += ulps * epsilon() * exact.magnitude() + tiny();
    return exact;
  }

  /// The number as an operand of the next operation. The bound is widened to include zero if the number may
  /// be subnormal, and is unconstrained if the number may have overflowed.
  Number operand(Number x) const {
    const R size = std::abs(x.value);
    if (size + x.radius > max() && std::isfinite(x.value)) return Number::unconstrained(x.value);
    if (size - x.radius < tiny()) x.radius = std::max(x.radius, size);
    return x;
  }

  /// These three add no error if their operands are exact and the true result is a normal number of the
  /// working dtype.
  [[gnu::always_inline]] Number add(Number a, Number b) const {
    a = operand(a);
    b = operand(b);
    const R value = a.value + b.value;
    if (a.is_unconstrained() || b.is_unconstrained()) return Number::unconstrained(value);
    if (!std::isfinite(value)) return {value};
    if (a.radius + b.radius > 0) return rounded({value, a.radius + b.radius});
    return exact_if_representable(value, value - a.value == b.value && value - b.value == a.value);
  }
  Number sub(Number a, Number b) const { return add(a, -b); }
  Number mul(Number a, Number b) const;

  /// `strict`: 2 ULP. `vulkan`: 2.5 ULP, and unconstrained for a divisor larger than 1 / tiny.
  Number div(Number a, Number b) const;
  /// `strict`: 2 ULP. `vulkan`: the error of 1 / inversesqrt(x).
  Number sqrt(Number x) const;
  /// 2 ULP.
  Number rsqrt(Number x) const;
  /// `strict`: 3 ULP. `vulkan`: 3 + 2|x| ULP, or 1 + 2|x| ULP in 16-bit arithmetic.
  Number exp(Number x) const;
  /// The error of exp and exp2 in ULP, for an argument of this magnitude.
  R exp_ulps(R size) const { return strict() ? 3 : (format_.digits < 16 ? 1 : 3) + 2 * size; }
  /// Whether dividing by this integer adds no error.
  bool divides_exactly(uint64_t divisor) const {
    return precision_.assumes.exact_division && std::has_single_bit(divisor);
  }
  /// `strict`: 3 ULP. `vulkan`: 3 ULP, plus an absolute error of 2^-21 for x from 0.5 to 2.
  Number log(Number x) const;
  /// `strict`: 4 ULP, and an absolute error of one epsilon. `vulkan`: an absolute error of 2^-11, and beyond
  /// pi also 4 ULP of the angle. Without the assumption `large_angles`, it is unconstrained beyond pi.
  Number sin(Number x) const;
  Number cos(Number x) const;

  /// The smallest ball centred on `value` that contains both ends, which may be given in either order. It is
  /// unconstrained if an end is not finite. Use it to propagate an error through a monotonic function.
  static Number hull(R value, R one_end, R other_end);

 private:
  /// Gives the result of an operation on exact operands. `held_exactly` is false if computing `value` in R
  /// has already rounded it.
  Number exact_if_representable(R value, bool held_exactly) const {
    const auto narrow = static_cast<double>(value);
    if (!held_exactly || narrow != value || !is_normal_or_zero(format_, narrow)) return rounded({value});
    // Whether a sum of random numbers is exact is random too, so a branch on it would be slow.
    const bool rounds = (std::bit_cast<uint64_t>(narrow) & dropped_bits(format_)) != 0;
    return {value, rounded({value}).radius * static_cast<R>(rounds)};
  }

  /// `value` is the true sine or cosine of x.
  Number sine_like(Number x, R value) const;

  DType working_;
  Precision precision_;
  FloatFormat format_;
};

/// The magnitude below which a kernel may flush a float of this dtype to zero, when it converts it or
/// computes with it. The subnormals of f16 are normal numbers in f32, so a `strict` kernel keeps them
/// unless it says otherwise.
template <class R>
R flush_limit(const Arithmetic<R>& math, DType dtype) {
  if (!is_float(dtype)) return 0;
  if (dtype == DType::f16 && math.strict() && !math.precision().flushes_f16_inputs) return math.tiny();
  return std::max<R>(math.tiny(), float_format(dtype).min_normal);
}

extern template class Arithmetic<double>;
extern template class Arithmetic<WideFloat>;

}  // namespace opgate
