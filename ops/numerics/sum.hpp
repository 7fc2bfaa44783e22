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
