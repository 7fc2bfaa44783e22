// docs/bounds/quantization.md derives these bounds.
#include <mutex>
#include <utility>
#include <vector>

#include "ops/movement/walk.hpp"
#include "ops/quantize/convert.hpp"

namespace opgate::quantize {
namespace {

/// Reads a call's parameters as a kernel holds them. An f64 scale does not make the arithmetic f64.
template <class R>
class Parameters {
 public:
  explicit Parameters(const Evaluation<R>& e)
      : e_(e),
        math_(e.precision.working_dtype(false), e.math.precision()),
        scale_(math_.constant(scale_attr(e.call))),
        zero_point_(math_.constant(zero_point_attr(e.call))) {}

  const Arithmetic<R>& math() const { return math_; }
  Ball<R> scale(int64_t block) const { return e_.call.has(kScale) ? held(e_.in[kScale][block]) : scale_; }
  Ball<R> zero_point(int64_t block) const {
    return e_.call.has(kZeroPoint) ? held(e_.in[kZeroPoint][block]) : zero_point_;
  }
  Ball<R> held(Ball<R> number) const {
    return {number.value, number.radius + math_.constant(number.value).radius};
  }

 private:
  const Evaluation<R>& e_;
  Arithmetic<R> math_;
  Ball<R> scale_;
  Ball<R> zero_point_;
};

/// The code before it is rounded and clamped. It is unconstrained where the op is undefined.
template <class R>
Ball<R> unrounded_code(const Arithmetic<R>& math, Ball<R> x, Ball<R> scale, Ball<R> zero_point) {
  if (scale.value == 0 || !std::isfinite(scale.value) || !std::isfinite(zero_point.value) ||
      std::isnan(x.value))
    return Ball<R>::unconstrained();
  const Ball<R> steps = in_steps_of(math, x, scale);
  // An overflow saturates, as any other large number does.
  if (!steps.is_unconstrained() && steps.magnitude() > math.max())
    return math.precision().nonfinite ? steps : Ball<R>::unconstrained();
  return math.add(steps, zero_point);
}

template <class R>
void expect_codes(Evaluation<R>& e, Conversion conversion) {
  const Parameters<R> parameters(e);
  const CodeRange range = conversion.codes(e.call);
  Expected& out = e.out[0];
  std::mutex mutex;
  movement::walk(Blocks(e.call, conversion.sharing).numbers(), [&](int64_t index, int64_t block) {
    const Ball<R> zero_point = parameters.zero_point(block);
    const Ball<R> code =
        unrounded_code(parameters.math(), e.in[0][index], parameters.scale(block), zero_point);
    if (code.is_unconstrained()) {
      out.set_unconstrained(index);
      return;
    }
    const IntegerRange codes = nearest_codes(code, range);
    // Of the two codes at a tie, PyTorch gives the one that is an even number of steps from the zero point.
    const R even = std::nearbyint(code.value - zero_point.value) + zero_point.value;
    out.set_integer(index,
                    std::clamp(nearest_codes(Ball<R>{even}, range).lowest, codes.lowest, codes.highest));
    if (codes.lowest == codes.highest) return;
    const std::scoped_lock lock(mutex);
    out.allow_integers(index, codes);
  });
}

/// (code - zero_point) * scale, which a kernel may also compute as code * scale - zero_point * scale.
template <class R>
Ball<R> decoded_value(const Arithmetic<R>& math, Ball<R> code, Ball<R> scale, Ball<R> zero_point) {
  Ball<R> value = math.mul(math.sub(code, zero_point), scale);
  if (zero_point.magnitude() == 0 || !std::isfinite(value.value)) return value;
  // Both products read the same scale, so its own error counts only once, in `value`.
  const Ball<R> same{scale.value};
  const R rounding = math.sub(math.mul({code.value}, same), math.mul({zero_point.value}, same)).radius;
  const bool inexact = code.radius + scale.radius + zero_point.radius > 0;
  const R spare = 2 * math.epsilon() * (code.magnitude() + zero_point.magnitude()) * scale.magnitude();
  value.radius = inexact ? value.radius + std::max(rounding, spare) : std::max(value.radius, rounding);
  return value;
}

template <class R>
void expect_values(Evaluation<R>& e, Conversion conversion) {
  const Parameters<R> parameters(e);
  Expected& out = e.out[0];
  std::mutex mutex;
  movement::walk(Blocks(e.call, conversion.sharing).numbers(), [&](int64_t index, int64_t block) {
    const auto value_of = [&](Ball<R> code) {
      return decoded_value(parameters.math(), parameters.held(code), parameters.scale(block),
                           parameters.zero_point(block));
    };
    const Ball<R> code = e.in[0][index];
    if (code.radius != 1) {
      out.set(index, value_of(code));
      return;
    }
    // An earlier node has left two or three codes open. No value between theirs passes.
    out.set(index, value_of({code.value}));
    const auto [lowest, highest] = e.in[0].integer_range(index);
    const std::scoped_lock lock(mutex);
    for (const int64_t other : {lowest, highest}) {
      if (other != e.in[0].integer(index)) out.allow(index, value_of({static_cast<R>(other)}));
    }
  });
}

}  // namespace

Reference conversion_reference(Conversion conversion) {
  return [conversion]<class R>(Evaluation<R>& e) {
    if (conversion.encodes) {
      expect_codes(e, conversion);
    } else {
      expect_values(e, conversion);
    }
  };
}

}  // namespace opgate::quantize
