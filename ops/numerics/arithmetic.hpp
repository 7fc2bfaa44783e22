#pragma once

#include <algorithm>
#include <cmath>

#include "ops/numerics/ball.hpp"
#include "ops/numerics/precision.hpp"
#include "ops/tensor/float_format.hpp"

namespace opgate {

/// The float steps of a kernel, on balls. Each carries its operands' radii through, and adds what the
/// step itself may lose: whole ULPs, since Vulkan may round either way, and the smallest normal number
/// where the step is inexact or may be subnormal. An operand that may be subnormal may have been
/// flushed, and one that may have overflowed makes the result unconstrained.
template <class R>
class Arithmetic {
 public:
  using Number = Ball<R>;

  /// `working` is the dtype in which the kernel computes.
  Arithmetic(DType working, Math math);

  DType working() const { return working_; }
  bool strict() const { return math_ == Math::strict; }
  /// Of the working dtype: one ULP of 1, the smallest normal number and the largest finite one.
  R epsilon() const { return epsilon_; }
  R tiny() const { return tiny_; }
  R max() const { return max_; }

  /// A constant or an attribute, which the kernel holds rounded to the working dtype.
  Number constant(R value) const;

  /// Adds the error of a step that is within `ulps` of its true result.
  Number rounded(Number exact, R ulps = 1) const {
    if (std::isfinite(exact.value)) exact.radius += ulps * epsilon_ * exact.magnitude() + tiny_;
    return exact;
  }

  /// The number as the next step may see it: flushed if it may be subnormal, and unconstrained if it
  /// may have overflowed.
  Number operand(Number x) const {
    const R size = std::abs(x.value);
    if (size + x.radius > max_ && std::isfinite(x.value)) return Number::unconstrained(x.value);
    if (size - x.radius < tiny_) x.radius = std::max(x.radius, size);
    return x;
  }

  /// These three are exact when their operands are, and the result is a normal working number.
  Number add(Number a, Number b) const;
  Number sub(Number a, Number b) const { return add(a, -b); }
  Number mul(Number a, Number b) const;

  /// `strict`: 2 ULP. `vulkan`: 2.5 ULP, and unconstrained for a divisor past 1 / tiny.
  Number div(Number a, Number b) const;
  /// `strict`: 2 ULP. `vulkan`: as 1 / inversesqrt.
  Number sqrt(Number x) const;
  /// 2 ULP.
  Number rsqrt(Number x) const;
  /// `strict`: 3 ULP. `vulkan`: 3 + 2|x| ULP.
  Number exp(Number x) const;
  /// `strict`: 3 ULP. `vulkan`: 3 ULP, and an absolute 2^-21 from 0.5 to 2.
  Number log(Number x) const;

  /// The ball about `value` that holds the interval between two ends, given in either order; it is
  /// unconstrained if an end is not finite. With a monotonic f, it carries a radius through f.
  static Number hull(R value, R one_end, R other_end);

 private:
  /// Finishes a step whose operands had no radius, and whose true result R may hold only roughly.
  Number exact_if_representable(R value, bool held_exactly) const;

  DType working_;
  Math math_;
  R epsilon_;
  R tiny_;
  R max_;
};

/// The size below which a kernel may take a float of this dtype for zero, as it converts it or computes with
/// it. f16's subnormals are normal floats, so only `vulkan` math may lose them in a conversion.
template <class R>
R flush_limit(const Arithmetic<R>& math, DType dtype) {
  if (!is_float(dtype)) return 0;
  if (dtype == DType::f16 && math.strict()) return math.tiny();
  return std::max<R>(math.tiny(), float_format(dtype).min_normal);
}

extern template class Arithmetic<double>;
extern template class Arithmetic<long double>;

}  // namespace opgate
