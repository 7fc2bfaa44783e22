#include "ops/rows/softmax_row.hpp"

#include <algorithm>
#include <utility>

#include "ops/numerics/exponential.hpp"
#include "support/os/simd.hpp"

namespace opgate::norm {
namespace {

/// The error that each term adds to a sum, in ULP: one addition and, in an online kernel, one rescaling by an
/// exponential.
constexpr int kUlpsPerTerm = 5;
/// If its argument has a larger error than this, an exponential may overflow, or the sum may be zero.
constexpr double kLargestArgumentError = 40;

/// Below this, x * (1 + x) is a close upper bound of exp(x) - 1.
constexpr double kSmallError = 0x1p-10;

/// The error that the kernel's x - max may have. A `vulkan` kernel may scale x and the maximum by log2(e)
/// before it subtracts, and its exp2 loses more the larger the argument is.
template <class R>
R argument_error(Ball<R> x, R top, R epsilon, bool strict) {
  const R gap = top - x.value + x.radius;
  if (strict) return x.radius + epsilon * gap;
  return x.radius + epsilon * x.magnitude() + epsilon * std::abs(top) + 5 * epsilon * gap;
}

/// The relative error of a product of two numbers with relative errors a and b. Computing (1 + a) * (1 + b) -
/// 1 would lose an error as small as the epsilon of R.
template <class R>
R compound(R a, R b) {
  return a + b + a * b;
}

/// A term divided by the sum. Both errors are relative.
template <class R>
Ball<R> divided(R term, R term_error, R sum, R sum_error, R tiny) {
  const R value = term / sum;
  return {value, value * compound(term_error, sum_error) + 2 * tiny};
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
  // Local variables stay in registers.
  R top = top_;
  R floor = floor_;
  bool any_nan = false;
  bool unconstrained = false;
  const R largest = math_->max();
  for (const Ball<R>& x : logits_) {
    top = std::max(top, x.value);
    floor = std::max(floor, x.lower());
    if (x.magnitude() <= largest) continue;
    any_nan |= std::isnan(x.value);
    unconstrained |= x.is_unconstrained() || (std::isfinite(x.value) && x.upper() > largest);
  }
  top_ = any_nan ? std::numeric_limits<R>::quiet_NaN() : top;
  floor_ = floor;
  unconstrained_ = unconstrained;
}

template <class R>
int64_t SoftmaxRow<R>::find_terms() {
  const R epsilon = math_->epsilon();
  const bool strict = math_->strict();
  // Below this, an exponential is under a quarter of the smallest subnormal.
  const R vanishing = std::log(math_->tiny()) + std::log(epsilon) - 2;
  const R exp_error = math_->exp_ulps(0) * epsilon;
  const auto vanishes = [vanishing, floor = floor_](Ball<R> x, R error) {
    return !(x.value - floor + error >= vanishing);
  };
  // An argument with no error is exactly 0, and exp(0) is assumed to be exactly 1.
  const R error_of_one = math_->precision().assumes.exact_exp ? 0 : exp_error;
  terms_.resize(logits_.size());
  const auto [live, unusual] = vectorised([=, top = top_, logits = logits_, terms = terms_.data()] {
    int64_t count = 0;
    int64_t others = 0;
    for (size_t k = 0; k < logits.size(); ++k) {
      const Ball<R> x = logits[k];
      const R error = argument_error(x, top, epsilon, strict);
      const R total = error == 0 ? error_of_one : error + exp_error;
      const R value = quick_exp(x.value - top);
      const int64_t counts = vanishes(x, error) ? 0 : 1;
      terms[k].value = counts == 0 ? 0 : value;
      terms[k].error = counts == 0 ? 0 : total * (1 + total);
      count += counts;
      others += total < kSmallError && x.value - top >= -kLargestQuickArgument ? 0 : counts;
    }
    return std::pair(count, others);
  });
  for (size_t k = 0; k < terms_.size() && unusual > 0; ++k) {
    const Ball<R> x = logits_[k];
    const R error = argument_error(x, top_, epsilon, strict);
    if (vanishes(x, error)) continue;
    unconstrained_ |= error > kLargestArgumentError;
    terms_[k].value = std::exp(x.value - top_);
    if (const R total = error == 0 ? error_of_one : error + exp_error; !(total < kSmallError))
      terms_[k].error = std::expm1(total);
  }
  return live;
}

template <class R>
void SoftmaxRow<R>::sum_terms() {
  const R epsilon = math_->epsilon();
  const auto live = static_cast<R>(find_terms());
  R sum = 0;
  R spread = 0;
  for (const Term& term : terms_) {
    sum += term.value;
    spread += term.value * term.error;
  }
  sum_ = sum;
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
  const Ball<R> result = divided(terms_[k].value, terms_[k].error, sum_, weight_error_, math_->tiny());
  return unconstrained_ ? irregular(result.value) : result;
}

template <class R>
std::vector<Ball<R>> SoftmaxRow<R>::weights() const {
  std::vector<Ball<R>> all(logits_.size());
  if (!has_regular_weights()) {
    for (size_t k = 0; k < all.size(); ++k) all[k] = weight(k);
    return all;
  }
  vectorised(
      [y = std::span(all), terms = terms_.data(), sum = sum_, error = weight_error_, tiny = math_->tiny()] {
        for (size_t k = 0; k < y.size(); ++k)
          y[k] = divided(terms[k].value, terms[k].error, sum, error, tiny);
      });
  return all;
}

template <class R>
Ball<R> SoftmaxRow<R>::log_weight(size_t k) const {
  if (!std::isfinite(top_) || terms_.empty()) return irregular(std::numeric_limits<R>::quiet_NaN());
  const Ball<R> x = logits_[k];
  const R value = x.value - top_ - log_sum_.value;
  if (unconstrained_ || std::isinf(x.value)) return irregular(value);
  const R error = argument_error(x, top_, math_->epsilon(), math_->strict());
  const Ball<R> result = math_->rounded({value, error + log_sum_.radius + 2 * math_->tiny()});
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
