// docs/bounds/quantization.md derives these bounds.
#include <mutex>
#include <utility>

#include "ops/quantize/choose.hpp"

namespace opgate::quantize {
namespace {

template <class R>
Ball<R> larger_of(Ball<R> a, Ball<R> b) {
  return Arithmetic<R>::hull(std::max(a.value, b.value), std::max(a.lower(), b.lower()),
                             std::max(a.upper(), b.upper()));
}

template <class R>
Ball<R> chosen_scale(const Arithmetic<R>& math, const Rule& rule, Ball<R> low, Ball<R> high) {
  const auto over = [&](Ball<R> size, R divisor) { return in_steps_of(math, size, math.constant(divisor)); };
  const auto count = static_cast<R>(rule.codes.max - rule.codes.min);
  Ball<R> scale;
  if (rule.mapping == Mapping::no_clipping) {
    scale = larger_of(over(low, static_cast<R>(rule.codes.min)), over(high, static_cast<R>(rule.codes.max)));
  } else {
    scale = rule.is_symmetric() ? over(larger_of(-low, high), count / 2) : over(math.sub(high, low), count);
  }
  return larger_of(scale, math.constant(rule.least_scale));
}

/// The zero point before it is rounded and clamped.
template <class R>
Ball<R> unrounded_point(const Arithmetic<R>& math, const Rule& rule, Ball<R> low, Ball<R> high,
                        Ball<R> scale) {
  const Ball<R> least = math.constant(static_cast<R>(rule.codes.min));
  const Ball<R> greatest = math.constant(static_cast<R>(rule.codes.max));
  const Ball<R> below = in_steps_of(math, low, scale);
  const Ball<R> above = in_steps_of(math, high, scale);
  const Ball<R> from_bottom = math.sub(least, below);
  const Ball<R> from_top = math.sub(greatest, above);
  // The two agree unless the scale has its least value, so a kernel may use either.
  Ball<R> either = from_bottom;
  either.radius = std::max(either.radius, std::abs(from_top.value - either.value) + from_top.radius);
  if (scale.lower() > rule.least_scale * (1 + 8 * math.epsilon())) return either;
  if (rule.mapping != Mapping::from_nearer_end) return from_bottom;
  const Ball<R> balance = math.add(math.add(least, below), math.add(greatest, above));
  return balance.lower() > 0 ? from_bottom : balance.upper() <= 0 ? from_top : either;
}

template <class R>
void expect_point(Expected& points, int64_t block, int64_t usual, IntegerRange range) {
  if (!is_float(points.dtype())) {
    points.set_integer(block, usual);
    points.allow_integers(block, range);
    return;
  }
  points.set(block, Ball<R>{static_cast<R>(usual)});
  const auto lowest = static_cast<R>(range.lowest);
  const auto highest = static_cast<R>(range.highest);
  if (highest - lowest == 1) points.allow(block, Ball<R>{usual == range.lowest ? highest : lowest});
  if (highest - lowest > 1) points.set(block, Arithmetic<R>::hull(static_cast<R>(usual), lowest, highest));
}

template <class R>
void expect_parameters(Evaluation<R>& e, Sharing sharing, const Rule& rule) {
  std::mutex mutex;
  Blocks(e.call, sharing).rows().for_each([&](int64_t block, reduce::Indices indices) {
    Ball<R> low;
    Ball<R> high;
    bool defined = true;
    for (const int64_t index : indices) {
      const Ball<R> x = e.in[0][index];
      defined = defined && std::isfinite(x.magnitude());
      if (!defined) break;
      low = -larger_of(-low, -x);
      high = larger_of(high, x);
    }
    const Ball<R> scale = defined ? chosen_scale(e.math, rule, low, high) : Ball<R>::unconstrained();
    e.out[0].set(block, scale);
    // A kernel may compute the zero point from the scale that it has stored.
    const Interval& stored = e.out[0].interval(block);
    const Ball<R> used = Arithmetic<R>::hull(scale.value, stored.lower, stored.upper);
    const Ball<R> point = rule.is_symmetric()        ? Ball<R>{static_cast<R>(rule.middle)}
                          : scale.is_unconstrained() ? scale
                                                     : unrounded_point(e.math, rule, low, high, used);
    if (point.is_unconstrained() || !std::isfinite(point.value)) {
      e.out[1].set_unconstrained(block);
      return;
    }
    const IntegerRange range =
        rule.is_symmetric() ? IntegerRange{rule.middle, rule.middle} : nearest_codes(point, rule.codes);
    const std::scoped_lock lock(mutex);
    expect_point<R>(
        e.out[1], block,
        std::clamp(static_cast<int64_t>(std::nearbyint(std::clamp<R>(point.value, -0x1p40, 0x1p40))),
                   range.lowest, range.highest),
        range);
  });
}

}  // namespace

Reference choice_reference(Sharing sharing, RuleOf rule) {
  return [sharing, rule = std::move(rule)]<class R>(Evaluation<R>& e) {
    expect_parameters(e, sharing, rule(e.call));
  };
}

}  // namespace opgate::quantize
