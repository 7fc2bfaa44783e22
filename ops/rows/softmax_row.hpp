#pragma once

#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "ops/numerics/arithmetic.hpp"
#include "ops/tensor/wide_float.hpp"

namespace opgate::norm {

/// The error bounds of softmax, log_softmax and logsumexp over one row. They hold for a kernel that subtracts
/// the maximum, found in an earlier pass or online, and that sums in any order. docs/bounds/norm.md derives
/// them.
template <class R>
class SoftmaxRow {
 public:
  /// Both arguments must outlive the row.
  SoftmaxRow(const Arithmetic<R>& math, std::span<const Ball<R>> logits);

  /// exp(x[k] - max) / sum. It is NaN if the row holds NaN or +inf, or only -inf.
  Ball<R> weight(size_t k) const;
  /// Every `weight`.
  std::vector<Ball<R>> weights() const;
  /// x[k] - max - log(sum), with the same NaNs.
  Ball<R> log_weight(size_t k) const;
  /// max + log(sum). It is -inf for an empty row.
  Ball<R> log_sum_exp() const;

 private:
  /// Both members are zero for a term that vanishes in every kernel.
  struct Term {
    R value = 0;  ///< exp(x - max)
    R error = 0;  ///< The relative error that the kernel's term may have.
  };

  void find_maximum();
  /// Returns how many terms do not vanish.
  int64_t find_terms();
  void sum_terms();
  bool has_regular_weights() const { return std::isfinite(top_) && !terms_.empty() && !unconstrained_; }
  /// The result when the maximum is not finite, or the row is unconstrained.
  Ball<R> irregular(R value) const;

  const Arithmetic<R>* math_;
  std::span<const Ball<R>> logits_;
  std::vector<Term> terms_;
  R top_ = -std::numeric_limits<R>::infinity();  ///< NaN if any logit is.
  R floor_ = top_;                               ///< The kernel's maximum is at least this.
  bool unconstrained_ = false;
  R sum_ = 0;
  R weight_error_ = 0;  ///< The relative error of the sum and of dividing by it.
  Ball<R> log_sum_;
};

extern template class SoftmaxRow<double>;
extern template class SoftmaxRow<WideFloat>;

}  // namespace opgate::norm
