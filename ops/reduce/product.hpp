#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "ops/numerics/sum.hpp"
#include "ops/rows/read_row.hpp"

namespace opgate::reduce {

/// The error bound of a product that is computed in any order. Every partial product lies between the product
/// of the factors below 1 and the product of the factors above 1. So those two products tell whether some
/// order underflows or overflows.
template <class R>
Ball<R> bound_product(const Arithmetic<R>& math, std::span<const Ball<R>> factors) {
  Ball<R> product{1};
  R nonfinite = 1;  // The product of the infinite and NaN factors.
  R largest = 1;
  R smallest = 1;
  R significands = 1;  // The product of the factors' odd parts.
  R steps = 0;
  bool zero = false;
  bool negative = false;
  for (const Ball<R>& given : factors) {
    const Ball<R> x = math.operand(given);
    if (x.is_unconstrained()) return Ball<R>::unconstrained();
    negative ^= std::signbit(x.value);
    if (!std::isfinite(x.value)) {
      nonfinite *= std::abs(x.value);
      continue;
    }
    product = {product.value * x.value, product.radius * x.magnitude() + std::abs(product.value) * x.radius};
    zero |= x.magnitude() == 0;
    largest *= std::max(x.magnitude(), R{1});
    smallest *= std::clamp(std::abs(x.value) - x.radius, R{0}, R{1});
    const R odd = x.value == 0 ? 1 : std::ldexp(std::abs(x.value), -lowest_bit(x.value));
    significands *= odd;
    steps += odd == 1 && x.radius == 0 ? 0 : 1;
  }
  if (std::isnan(nonfinite) || (std::isinf(nonfinite) && zero)) return {nonfinite * 0};

  const bool exact = product.radius == 0 && significands * math.epsilon() < 2;
  const R error = exact ? 0 : growth(math, steps);
  const bool underflows = !zero && smallest < math.tiny() * (1 + error);
  if (std::isinf(nonfinite))
    return underflows ? Ball<R>::unconstrained() : Ball<R>{negative ? -nonfinite : nonfinite};
  if (!(largest * (1 + error) <= math.max())) return Ball<R>::unconstrained(product.value);
  product.radius += error * product.magnitude() + (underflows ? 2 * math.tiny() * largest * (1 + error) : 0);
  return product;
}

}  // namespace opgate::reduce
