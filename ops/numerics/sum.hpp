#pragma once

#include <algorithm>
#include <bit>
#include <climits>
#include <cstdint>

#include "ops/numerics/arithmetic.hpp"
#include "ops/tensor/wide_float.hpp"

namespace opgate {

/// The largest e for which a finite, non-zero value is a multiple of 2^e.
inline int lowest_bit(double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  const auto field = static_cast<int>(bits >> 52 & 0x7ff);
  return std::max(field, 1) - 1075 + std::countr_zero(bits | uint64_t{1} << 52);
}
int lowest_bit(WideFloat value);

/// The facts about a sum's terms from which its error bound is computed.
template <class R>
struct Terms {
  R total = 0;
  R magnitude = 0;  ///< The sum of |term| over the finite terms.
  /// The sum of the terms' error bounds, including the error from flushed subnormal factors.
  R radius = 0;
  int64_t count = 0;
  int quantum = INT_MAX;  ///< Every term is a multiple of 2^quantum.
};

/// The error bound of a sum that is computed in any order, with or without fused multiply-adds: about count *
/// epsilon * magnitude. The radius is zero if no order of summation can round. That is so when 2^quantum is a
/// normal number and the magnitude is at most 2^digits * 2^quantum. A sum that could overflow is
/// unconstrained. Cooperative matrices may round even such a sum, so it then has a small radius.
template <class R>
Ball<R> bound_sum(const Arithmetic<R>& arithmetic, const Terms<R>& terms);

// The steps of `bound_sum` that make no call, for loops that are vectorised.

template <class R>
bool is_exact_sum(const FloatFormat& format, const Terms<R>& terms) {
  const int exponent = std::min(std::max(terms.quantum, format.min_exponent), format.max_exponent);
  const R quantum = std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  return terms.radius == 0 && terms.quantum >= format.min_exponent &&
         terms.magnitude <= quantum * (2 / format.epsilon);
}

template <class R>
bool is_short_sum(const Arithmetic<R>& arithmetic, int64_t count) {
  return static_cast<R>(count) * arithmetic.epsilon() <= 1;
}

/// The error of `count` roundings of numbers up to `size`, in a short sum.
template <class R>
R few_roundings(const FloatFormat& format, R count, R size) {
  // (1 + epsilon)^count - 1 is at most g + g^2 for g = count * epsilon up to 1.
  const R steps = count * format.epsilon;
  return steps * (1 + steps) * size + count * format.min_normal;
}

template <class R>
Ball<R> sum_with_error(const FloatFormat& format, const Terms<R>& terms, R rounding) {
  if (Ball<R>{terms.total, terms.radius}.is_unconstrained()) return Ball<R>::unconstrained(terms.total);
  if (std::isnan(terms.total) || terms.count == 0) return {terms.total};
  if (terms.magnitude + terms.radius + rounding > format.max) return Ball<R>::unconstrained(terms.total);
  return {terms.total, std::isinf(terms.total) ? 0 : terms.radius + rounding};
}

/// `bound_sum` for a short sum in a kernel with no cooperative matrices.
template <class R>
Ball<R> bound_short_sum(const FloatFormat& format, const Terms<R>& terms) {
  const R rounding = few_roundings(format, static_cast<R>(terms.count), terms.magnitude + terms.radius);
  return sum_with_error(format, terms, is_exact_sum(format, terms) ? 0 : rounding);
}

/// Collects the terms of a sum one by one. `result` may be called after any term, as a prefix sum needs.
template <class R>
class Sum {
 public:
  explicit Sum(const Arithmetic<R>& arithmetic) : arithmetic_(&arithmetic) {}

  void add(Ball<R> term);
  void add_product(Ball<R> a, Ball<R> b);
  Ball<R> result() const { return bound_sum(*arithmetic_, terms_); }

 private:
  const Arithmetic<R>* arithmetic_;
  Terms<R> terms_;
};

extern template class Sum<double>;
extern template class Sum<WideFloat>;

}  // namespace opgate
