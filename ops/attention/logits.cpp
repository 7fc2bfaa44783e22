#include "ops/attention/logits.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace opgate::attention {
namespace {

/// ALiBi's slope for one of `heads` heads. A kernel may compute it as pow(base, power), with a rounded base.
template <class R>
Ball<R> alibi_slope(const Arithmetic<R>& math, double max_bias, int64_t head, int64_t heads) {
  const auto whole = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(heads)));
  const R log_base = -max_bias * std::numbers::ln2_v<R> / static_cast<R>(head < whole ? whole : 2 * whole);
  const auto power = static_cast<R>(head < whole ? head + 1 : 2 * (head - whole) + 1);
  const Ball<R> base = math.exp(math.rounded({log_base}, 3));
  Ball<R> slope = math.exp(math.mul(math.log(base), {power}));
  slope.value = std::exp(log_base * power);
  return slope;
}

}  // namespace

template <class R>
Logits<R>::Logits(const Evaluation<R>& e, const Arithmetic<R>& math, const Scoring& scoring, int64_t head)
    : e_(&e), math_(&math), scoring_(&scoring), head_(head) {
  if (!scoring.mask) return;
  mask_ = scoring.mask->slab(head, scoring.queries, scoring.keys);
  if (scoring.max_bias == 0) return;
  const int64_t heads = scoring.batch.back();
  slope_ = math.rounded(alibi_slope(e.math, scoring.max_bias, head % heads, heads));
}

template <class R>
Ball<R> Logits<R>::bias(int64_t row, int64_t j) const {
  if (j >= scoring_->end_for(row)) return {kHidden};
  if (!scoring_->mask) return {};
  const size_t input = scoring_->mask->input();
  const int64_t index = mask_.index(row, j);
  const Ball<R> element = e_->in[input][index];
  if (e_->in[input].dtype() == DType::boolean) return {element.value != 0 ? 0 : kHidden, element.radius};
  if (element.value != kHidden) return slope_ ? math_->mul(*slope_, element) : element;
  // -inf is a flag, even for a kernel that promises nothing about infinities.
  return {kHidden};
}

template <class R>
Ball<R> Logits<R>::capped(Ball<R> score) const {
  const R cap = scoring_->softcap;
  if (std::isinf(score.value) || score.is_unconstrained()) return Ball<R>::unconstrained();
  if (std::isnan(score.value)) return score;
  const Ball<R> x = math_->rounded({score.value / cap, score.radius / cap}, 4);
  const Ball<R> exact = Arithmetic<R>::hull(std::tanh(x.value), std::tanh(x.lower()), std::tanh(x.upper()));
  // tanh may be a quotient of exponentials, whose error near zero is absolute.
  const R ulps = math_->exp_ulps(std::min<R>(x.magnitude(), 15));
  const Ball<R> curve = math_->rounded({exact.value, exact.radius + ulps * math_->epsilon()}, ulps + R{4.5});
  return math_->rounded({curve.value * cap, curve.radius * cap}, 2);
}

template <class R>
Ball<R> Logits<R>::logit(Ball<R> score, int64_t row, int64_t j) const {
  if (scoring_->softcap != 0) score = capped(score);
  const Ball<R> added = bias(row, j);
  if (added.magnitude() == 0) return score;
  // For a key that is masked out, one kernel reads nothing, while another adds -inf to a NaN.
  if (added.value == kHidden) return score.upper() < -kHidden ? Ball<R>{kHidden} : Ball<R>::unconstrained();
  const Ball<R> sum{score.value + added.value, score.radius + added.radius};
  if (sum.is_unconstrained()) return sum;
  // No finite error changes an infinity.
  if (!std::isfinite(sum.value)) return {sum.value};
  return {sum.value, sum.radius + 2 * math_->epsilon() * (std::abs(score.value) + std::abs(added.value))};
}

template <class R>
std::optional<Ball<R>> Logits<R>::sink() const {
  if (!scoring_->sinks) return std::nullopt;
  const Ball<R> sink = e_->in[scoring_->sinks->input()][scoring_->sinks->slab(head_, 1, 1).first];
  if (!(sink.value < -kHidden)) return Ball<R>::unconstrained();
  // It is rounded like a logit that a mask was added to.
  return math_->rounded(sink, 2);
}

template class Logits<double>;
template class Logits<WideFloat>;

}  // namespace opgate::attention
