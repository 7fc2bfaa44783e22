#include "ops/numerics/arithmetic.hpp"

#include <numbers>

#include "ops/numerics/sum.hpp"

namespace opgate {
namespace {

template <class R>
bool either_unconstrained(Ball<R> a, Ball<R> b) {
  return a.is_unconstrained() || b.is_unconstrained();
}

/// Whether the error bound includes zero, so that the sign is unknown.
template <class R>
bool may_be_zero(Ball<R> x) {
  return x.radius > 0 && std::abs(x.value) <= x.radius;
}

}  // namespace

template <class R>
Arithmetic<R>::Arithmetic(DType working, const Precision& precision)
    : working_(working), precision_(precision), format_(float_format(working)) {}

template <class R>
Ball<R> Arithmetic<R>::constant(R value) const {
  return exact_if_representable(value, true);
}

template <class R>
Ball<R> Arithmetic<R>::mul(Number a, Number b) const {
  a = operand(a);
  b = operand(b);
  const R value = a.value * b.value;
  if (either_unconstrained(a, b)) return Number::unconstrained(value);
  if (std::isnan(a.value) || std::isnan(b.value)) return {value};
  if (!std::isfinite(value))
    return may_be_zero(a) || may_be_zero(b) ? Number::unconstrained(value) : Number{value};
  const R radius = a.radius * b.magnitude() + b.radius * std::abs(a.value);
  if (radius > 0) return rounded({value, radius});
  // The product of two odd integers is odd. So if R rounded the product, its lowest set bit has moved.
  return exact_if_representable(value,
                                value == 0 || lowest_bit(value) == lowest_bit(a.value) + lowest_bit(b.value));
}

template <class R>
Ball<R> Arithmetic<R>::div(Number a, Number b) const {
  a = operand(a);
  b = operand(b);
  const R value = a.value / b.value;
  if (either_unconstrained(a, b)) return Number::unconstrained(value);
  if (std::isnan(a.value) || std::isnan(b.value)) return {value};
  if (may_be_zero(b) || (b.value == 0 && may_be_zero(a))) return Number::unconstrained(value);
  if (std::isinf(b.value)) return {value};
  if (!strict() && b.magnitude() > 1 / tiny()) return Number::unconstrained(value);
  if (!std::isfinite(value) || a.magnitude() == 0) return {value};
  const R radius = (a.radius + std::abs(value) * b.radius) / (std::abs(b.value) - b.radius);
  return rounded({value, radius}, strict() ? R{2} : R{2.5});
}

template <class R>
Ball<R> Arithmetic<R>::sqrt(Number x) const {
  x = operand(x);
  const R value = std::sqrt(x.value);
  if (x.is_unconstrained() || (x.value < 0 && may_be_zero(x))) return Number::unconstrained(value);
  if (!std::isfinite(value) || x.magnitude() == 0) return {value};
  const Number root =
      x.radius == 0 ? Number{value} : hull(value, std::sqrt(std::max(x.lower(), R{0})), std::sqrt(x.upper()));
  return rounded(root, strict() ? R{2} : R{4.5});
}

template <class R>
Ball<R> Arithmetic<R>::rsqrt(Number x) const {
  x = operand(x);
  const R value = 1 / std::sqrt(x.value);
  if (x.is_unconstrained() || may_be_zero(x)) return Number::unconstrained(value);
  if (!std::isfinite(value) || value == 0) return {value};
  return rounded({value, x.radius == 0 ? R{0} : 1 / std::sqrt(x.lower()) - value}, 2);
}

template <class R>
Ball<R> Arithmetic<R>::exp(Number x) const {
  x = operand(x);
  const R value = std::exp(x.value);
  if (x.is_unconstrained()) return Number::unconstrained(value);
  if (!std::isfinite(x.value)) return {value};
  // The result overflows the working dtype, and may overflow R too. Any number above the largest float
  // represents it.
  if (value > 2 * max())
    return std::exp(x.lower()) > 2 * max() ? Number{2 * max()} : Number::unconstrained(value);
  // e^r - 1 <= r + r^2 for r up to 1.
  const R radius = x.radius <= 1 ? value * x.radius * (1 + x.radius) : std::exp(x.upper()) - value;
  return rounded({value, radius}, exp_ulps(x.magnitude()));
}

template <class R>
Ball<R> Arithmetic<R>::log(Number x) const {
  x = operand(x);
  const R value = std::log(x.value);
  if (x.is_unconstrained() || may_be_zero(x)) return Number::unconstrained(value);
  if (!std::isfinite(value)) return {value};
  Number result = rounded({value, x.radius == 0 ? R{0} : -std::log1p(-x.radius / x.value)}, 3);
  if (!strict() && x.upper() >= R{0.5} && x.lower() <= 2) {
    result.radius += size_of(working_) == 2 ? R{0x1p-7} : R{0x1p-21};
  }
  return result;
}

template <class R>
Ball<R> Arithmetic<R>::sine_like(Number x, R value) const {
  x = operand(x);
  if (x.is_unconstrained()) return Number::unconstrained(value);
  if (!std::isfinite(x.value)) return strict() ? Number{value} : Number::unconstrained(value);
  // The slope is at most 1, and so is the value.
  const R carried = std::min<R>(x.radius, 2);
  if (strict()) return rounded({value, carried + epsilon()}, 4);
  const bool large = x.magnitude() > std::numbers::pi_v<R>;
  if (large && !precision_.assumes.large_angles) return Number::unconstrained(value);
  const R table = size_of(working_) == 2 ? R{0x1p-7} : R{0x1p-11};
  return {value, carried + table + (large ? 4 * epsilon() * x.magnitude() : 0)};
}

template <class R>
Ball<R> Arithmetic<R>::sin(Number x) const {
  return sine_like(x, std::sin(x.value));
}

template <class R>
Ball<R> Arithmetic<R>::cos(Number x) const {
  return sine_like(x, std::cos(x.value));
}

template <class R>
Ball<R> Arithmetic<R>::hull(R value, R one_end, R other_end) {
  if (!std::isfinite(one_end) || !std::isfinite(other_end)) return Number::unconstrained(value);
  return {value, std::max(std::abs(one_end - value), std::abs(other_end - value))};
}

template class Arithmetic<double>;
template class Arithmetic<WideFloat>;

}  // namespace opgate
