#include "ops/rows/softmax_row.hpp"

#include <algorithm>

namespace opgate::norm {
namespace {

/// The error that each term adds to a sum, in ULP: one addition and, in an online kernel, one rescaling by an
/// exponential.
constexpr int kUlpsPerTerm = 5;
/// If its argument has a larger error than this, an exponential may overflow, or the sum may be zero.
constexpr double kLargestArgumentError = 40;

/// An upper bound of exp(x) - 1 that is fast for the usual very small x.
template <class R>
R expm1_above(R x) {
  return x < R{0x1p-10} ? x * (1 + x) : std::expm1(x);
}

/// The relative error of a product of two numbers with relative errors a and b. Computing (1 + a) * (1 + b) -
/// 1 would lose an error as small as the epsilon of R.
template <class R>
R compound(R a, R b) {
  return a + b + a * b;
}

}  // namespace

template <class R>
SoftmaxRow<R>::SoftmaxRow(const Arithmetic<R>& math, std::span<const Ball<R>> logits)
    : math_(&math), logits_(logits) {
  find_maximum();
  if (!unconstrained_ && std::isfinite(top_)) sum_terms();
}

template <class R>
void SoftmaxRow<R>::find_maximum() {
  bool any_nan = false;
  for (const Ball<R>& x : logits_) {
    any_nan |= std::isnan(x.value);
    unconstrained_ |= x.is_unconstrained() || (std::isfinite(x.value) && x.upper() > math_->max());
    top_ = std::max(top_, x.value);
    floor_ = std::max(floor_, x.lower());
  }
  if (any_nan) top_ = std::numeric_limits<R>::quiet_NaN();
}

// A `vulkan` kernel may scale x and the maximum by log2(e) before it subtracts, and its exp2 loses more the
// larger the argument is.
template <class R>
R SoftmaxRow<R>::argument_error(Ball<R> x) const {
  const R epsilon = math_->epsilon();
  const R gap = top_ - x.value + x.radius;
  if (math_->strict()) return x.radius + epsilon * gap;
  return x.radius + epsilon * x.magnitude() + epsilon * std::abs(top_) + 5 * epsilon * gap;
}

template <class R>
void SoftmaxRow<R>::sum_terms() {
  const R epsilon = math_->epsilon();
  // Below this, an exponential is under a quarter of the smallest subnormal.
  const R vanishing = std::log(math_->tiny()) + std::log(epsilon) - 2;
  terms_.resize(logits_.size());
  R live = 0;
  R spread = 0;
  for (size_t k = 0; k < terms_.size(); ++k) {
    const Ball<R> x = logits_[k];
    const R error = argument_error(x);
    if (!(x.value - floor_ + error >= vanishing)) continue;
    unconstrained_ |= error > kLargestArgumentError;
    // An argument with no error is exactly 0, and exp(0) is assumed to be exactly 1.
    const bool is_one = error == 0 && math_->precision().assumes.exact_exp;
    terms_[k] = {std::exp(x.value - top_), is_one ? 0 : expm1_above(error + math_->exp_ulps(0) * epsilon)};
    sum_ += terms_[k].value;
    spread += terms_[k].value * terms_[k].error;
    live += 1;
  }
  const bool counts_ones = spread == 0 && sum_ == live && live * epsilon <= 2;
  const R sum_error = counts_ones ? 0 : compound(spread / sum_, std::expm1(kUlpsPerTerm * live * epsilon));
  unconstrained_ |= !(sum_ * (1 + sum_error) <= math_->max());

  // The kernel's own sum differs from this one by a shift of its maximum, and lies between 1 and `live`.
  const R logarithm = std::log(sum_);
  const R drift = std::log1p(sum_error);
  const R largest = std::min(logarithm + 2 * drift + (top_ - floor_), std::log(live) + drift);
  // The radius of log(1) is just the absolute error that `vulkan` math allows near 1.
  log_sum_ = {logarithm, drift + 3 * epsilon * largest + math_->log({1}).radius};
  // A `vulkan` kernel may subtract the sum's logarithm from the argument, in place of dividing.
  const R division = math_->strict() ? 4 * epsilon : 8 * epsilon * (1 + largest);
  weight_error_ = compound(sum_error, division);
}

template <class R>
Ball<R> SoftmaxRow<R>::irregular(R value) const {
  return unconstrained_ ? Ball<R>::unconstrained(value) : Ball<R>{value, 0};
}

template <class R>
Ball<R> SoftmaxRow<R>::weight(size_t k) const {
  if (!std::isfinite(top_) || terms_.empty()) return irregular(std::numeric_limits<R>::quiet_NaN());
  const R value = terms_[k].value / sum_;
  if (unconstrained_) return irregular(value);
  return {value, value * compound(terms_[k].error, weight_error_) + 2 * math_->tiny()};
}

template <class R>
Ball<R> SoftmaxRow<R>::log_weight(size_t k) const {
  if (!std::isfinite(top_) || terms_.empty()) return irregular(std::numeric_limits<R>::quiet_NaN());
  const Ball<R> x = logits_[k];
  const R value = x.value - top_ - log_sum_.value;
  if (unconstrained_ || std::isinf(x.value)) return irregular(value);
  const Ball<R> result = math_->rounded({value, argument_error(x) + log_sum_.radius + 2 * math_->tiny()});
  // Scaling by log2(e) first overflows sooner.
  const R reach = std::max(result.magnitude(), x.magnitude()) * (math_->strict() ? 1 : R{1.5});
  return reach <= math_->max() ? result : Ball<R>::unconstrained(value);
}

template <class R>
Ball<R> SoftmaxRow<R>::log_sum_exp() const {
  if (terms_.empty()) return irregular(top_);
  const R value = top_ + log_sum_.value;
  if (unconstrained_) return irregular(value);
  return math_->rounded({value, log_sum_.radius + math_->tiny()}, math_->strict() ? 1 : 3);
}

template class SoftmaxRow<double>;
template class SoftmaxRow<WideFloat>;

}  // namespace opgate::norm
