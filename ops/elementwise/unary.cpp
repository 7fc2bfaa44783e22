#include <cmath>
#include <numbers>

#include "ops/elementwise/errors.hpp"
#include "ops/elementwise/formula.hpp"

namespace opgate::elementwise {
namespace {

constexpr auto kSqrt = []<class R>(const Arithmetic<R>& math, R x) {
  return within(math, std::sqrt(x), math.strict() ? 2 : 4.5);
};

constexpr auto kExp2 = []<class R>(const Arithmetic<R>& math, R x) {
  return within(math, capped(math, x, std::exp2(x)), math.strict() ? kStrictUlps : exp_ulps(math, x));
};

constexpr auto kExpm1 = []<class R>(const Arithmetic<R>& math, R x) {
  const R value = capped(math, x, std::expm1(x));
  return math.strict() ? within(math, value, kStrictUlps) : within(math, value, 1, math.exp({x}).radius);
};

constexpr auto kLog2 = []<class R>(const Arithmetic<R>& math, R x) {
  return within(math, std::log2(x), math.strict() ? kStrictUlps : 3, log_slack(math, x));
};

constexpr auto kLog10 = []<class R>(const Arithmetic<R>& math, R x) {
  // Under `vulkan` math, the errors of a logarithm, a rounded constant and a division.
  const R ulps = math.strict() ? kStrictUlps : 3 + 1 + 2.5;
  return within(math, std::log10(x), ulps, log_slack(math, x) * std::numbers::log10e_v<R>);
};

constexpr auto kLog1p = []<class R>(const Arithmetic<R>& math, R x) {
  if (math.strict()) return within(math, std::log1p(x), kStrictUlps);
  return within(math, std::log1p(x), 3, log_slack(math, 1 + x) + math.epsilon());
};

template <class R>
bool beyond_table(const Arithmetic<R>& math, R angle) {
  return !math.strict() && std::abs(angle) > std::numbers::pi_v<R>;
}

/// sin or cos.
template <class R>
Ball<R> circular(const Arithmetic<R>& math, R angle, R value) {
  if (beyond_table(math, angle)) return Ball<R>::unconstrained(value);
  return math.strict() ? within(math, value, kStrictUlps)
                       : within(math, value, 0, absolute_error(math, 0x1p-11));
}

constexpr auto kTan = []<class R>(const Arithmetic<R>& math, R x) {
  const R value = std::tan(x);
  if (math.strict()) return within(math, value, kStrictUlps);
  const Ball<R> ratio = math.div(circular(math, x, std::sin(x)), circular(math, x, std::cos(x)));
  return Ball<R>{value, ratio.radius};
};

/// asin or acos. The precision table derives both from atan2 and sqrt(1 - x^2), which cancels when |x| is
/// near 1.
template <class R>
Ball<R> inverse_circular(const Arithmetic<R>& math, R x, R value) {
  if (math.strict() || std::isnan(value)) return within(math, value, kStrictUlps);
  const R square = (1 - x) * (1 + x);
  const Ball<R> leg = math.sqrt({square, math.epsilon()});
  return within(math, value, atan_ulps(math), std::abs(x) * leg.radius);
}

/// sinh or cosh. In the precision table's formula, e^|x| overflows slightly before the result does.
template <class R>
Answer<R> hyperbolic(const Arithmetic<R>& math, R x, R value) {
  value = capped(math, x, value);
  if (math.strict()) return within(math, value, kStrictUlps);
  const R cosh = capped(math, x, std::cosh(x));
  Answer<R> answer = within(math, value, 0, (exp_ulps(math, x) + 2) * math.epsilon() * cosh);
  if (2 * answer.number.magnitude() > math.max())
    answer.other = Ball<R>{std::copysign(2 * math.max(), value)};
  return answer;
}

/// asinh, acosh or atanh. `formula` is the result of the precision table's formula for it.
template <class R>
Ball<R> inverse_hyperbolic(const Arithmetic<R>& math, R value, Ball<R> formula) {
  if (math.strict()) return within(math, value, 2 * kStrictUlps);
  if (!same_value(value, formula.value) && !(std::isfinite(value) && std::isfinite(formula.value)))
    return Ball<R>::unconstrained(value);
  const R distance = std::isfinite(value) ? std::abs(formula.value - value) : 0;
  return formula.is_unconstrained() ? Ball<R>::unconstrained(value)
                                    : within(math, value, 2 * kStrictUlps, formula.radius + distance);
}

/// log(x + sqrt(x * x + shift))
template <class R>
Ball<R> log_of_hypotenuse(const Arithmetic<R>& math, R x, R shift) {
  return math.log(math.add({x}, math.sqrt(math.add(math.mul({x}, {x}), {shift}))));
}

constexpr auto kAsinh = []<class R>(const Arithmetic<R>& math, R x) {
  return inverse_hyperbolic(math, std::asinh(x), log_of_hypotenuse(math, x, R{1}));
};

constexpr auto kAcosh = []<class R>(const Arithmetic<R>& math, R x) {
  return inverse_hyperbolic(math, std::acosh(x), log_of_hypotenuse(math, x, R{-1}));
};

constexpr auto kAtanh = []<class R>(const Arithmetic<R>& math, R x) {
  const Ball<R> ratio = math.div(math.add({1}, {x}), math.sub({1}, {x}));
  return inverse_hyperbolic(math, std::atanh(x), math.mul({R{0.5}}, math.log(ratio)));
};

constexpr auto kErf = []<class R>(const Arithmetic<R>& math, R x) {
  return math.strict() ? within(math, std::erf(x), kStrictUlps)
                       : within(math, std::erf(x), 0, erf_error(math));
};

constexpr auto kNever = [](const Integers&) { return WideInteger{0}; };

std::vector<Row> exact_rows() {
  return {
      {"abs",
       kNumbers,
       {[](auto&, auto x) { return std::abs(x); }, [](const Integers& n) { return n.x < 0 ? -n.x : n.x; }},
       kExact,
       {{-10, 10}},
       {"absolute"}},
      {"neg",
       kNumbers,
       {[](auto&, auto x) { return -x; }, [](const Integers& n) { return -n.x; }},
       kExact,
       {{-10, 10}},
       {"negative"}},
      {"sign",
       kAllDTypes,
       {[](auto&, auto x) { return (x > 0) - (x < 0); },
        [](const Integers& n) { return (n.x > 0) - (n.x < 0); }, Trend::steps},
       "exact; NaN gives 0",
       {{-10, 10}},
       {"sgn"}},
      {"floor", kNumbers, {[](auto&, auto x) { return std::floor(x); }, kSame, Trend::steps}, kExact},
      {"ceil", kNumbers, {[](auto&, auto x) { return std::ceil(x); }, kSame, Trend::steps}, kExact},
      {"round",
       kNumbers,
       {[](auto&, auto x) { return std::nearbyint(x); }, kSame, Trend::steps},
       "exact; ties go to even"},
      {"trunc",
       kNumbers,
       {[](auto&, auto x) { return std::trunc(x); }, kSame, Trend::steps},
       kExact,
       {{-10, 10}},
       {"fix"}},
      {"isnan", kAllDTypes, {[](auto&, auto x) { return std::isnan(x); }, kNever, Trend::truth}, kExact},
      {"isinf", kAllDTypes, {[](auto&, auto x) { return std::isinf(x); }, kNever, Trend::truth}, kExact},
      {.name = "logical_not",
       .dtypes = kAllDTypes,
       .formula = {[](auto&, auto x) { return x == 0; }, [](const Integers& n) { return n.x == 0; },
                   Trend::truth},
       .bound = kExact,
       .integer_domain = around_zero},
      {"bitwise_not",
       kIntegers | kBool,
       {{}, [](const Integers& n) { return n.dtype == DType::boolean ? 1 - n.x : ~n.x; }},
       kExact},
  };
}

std::vector<Row> exponential_rows() {
  constexpr Domain kPositive{0.01, 10};
  return {
      {"reciprocal",
       kAllDTypes,
       {[]<class R>(const Arithmetic<R>& math, R x) { return quotient(math, R{1}, x); }},
       "2 ULP; vulkan: 2.5 ULP, like a division"},
      {"sqrt", kAllDTypes, {kSqrt}, "2 ULP; vulkan: 4.5 ULP, the error of 1 / inversesqrt(x)", {kPositive}},
      {"rsqrt",
       kAllDTypes,
       {[](auto& math, auto x) { return within(math, 1 / std::sqrt(x), 2); }},
       "2 ULP",
       {kPositive}},
      {"exp",
       kAllDTypes,
       {[](auto& math, auto x) { return math.exp({x}); }},
       "3 ULP; vulkan: 3 + 2|x| ULP, or 1 + 2|x| in f16"},
      {"exp2",
       kAllDTypes,
       {kExp2},
       "4 ULP; vulkan: 3 + 2|x| ULP, or 1 + 2|x| in f16",
       {{-15, 15}},
       {"special_exp2"}},
      {"expm1", kAllDTypes, {kExpm1}, "4 ULP; vulkan: the error of exp(x) - 1", {{-5, 5}}, {"special_expm1"}},
      {"log",
       kAllDTypes,
       {[](auto& math, auto x) { return within(math, std::log(x), 3, log_slack(math, x)); }},
       "3 ULP; vulkan: plus an absolute 2^-21 for x from 0.5 to 2",
       {kPositive}},
      {"log2",
       kAllDTypes,
       {kLog2},
       "4 ULP; vulkan: 3 ULP, plus an absolute 2^-21 for x from 0.5 to 2",
       {kPositive}},
      {"log10", kAllDTypes, {kLog10}, "4 ULP; vulkan: the error of log(x) / log(10)", {kPositive}},
      {"log1p",
       kAllDTypes,
       {kLog1p},
       "4 ULP; vulkan: the error of log(1 + x)",
       {{-0.99, 10}},
       {"special_log1p"}},
      {"sinh",
       kAllDTypes,
       {[](auto& math, auto x) { return hyperbolic(math, x, std::sinh(x)); }},
       "4 ULP; vulkan: the error of (exp(x) - exp(-x)) / 2"},
      {"cosh",
       kAllDTypes,
       {[](auto& math, auto x) { return hyperbolic(math, x, std::cosh(x)); }},
       "4 ULP; vulkan: the error of (exp(x) + exp(-x)) / 2"},
      {"tanh",
       kAllDTypes,
       {[](auto& math, auto x) { return tanh_of(math, x); }},
       "4 ULP; vulkan: the error of sinh / cosh, which stops growing at |x| = 15",
       {{-5, 5}}},
      {"asinh",
       kAllDTypes,
       {kAsinh},
       "8 ULP; vulkan: plus the error of log(x + sqrt(x^2 + 1))",
       {{-10, 10}},
       {"arcsinh"}},
      {"acosh",
       kAllDTypes,
       {kAcosh},
       "8 ULP; vulkan: plus the error of log(x + sqrt(x^2 - 1))",
       {{1, 10}},
       {"arccosh"}},
      {"atanh",
       kAllDTypes,
       {kAtanh},
       "8 ULP; vulkan: plus the error of log((1 + x) / (1 - x)) / 2",
       {{-1, 1}},
       {"arctanh"}},
      {"erf",
       kAllDTypes,
       {kErf},
       "4 ULP; vulkan: an absolute 2^-18, which the usual polynomial approximations meet",
       {{-4, 4}},
       {"special_erf"}},
  };
}

std::vector<Row> trigonometric_rows() {
  constexpr Domain kHalfTurn{-3.14, 3.14};
  constexpr const char* kSineBound =
      "4 ULP; vulkan: an absolute 2^-11 for |x| <= pi, and unconstrained for larger x";
  constexpr const char* kInverseBound = "4 ULP; vulkan: the error of atan2 of x and sqrt(1 - x^2)";
  return {
      {"sin",
       kAllDTypes,
       {[](auto& math, auto x) { return circular(math, x, std::sin(x)); }, {}, Trend::periodic},
       kSineBound,
       {kHalfTurn}},
      {"cos",
       kAllDTypes,
       {[](auto& math, auto x) { return circular(math, x, std::cos(x)); }, {}, Trend::periodic},
       kSineBound,
       {kHalfTurn}},
      {"tan", kAllDTypes, {kTan, {}, Trend::periodic}, "4 ULP; vulkan: the error of sin / cos", {kHalfTurn}},
      {"asin",
       kAllDTypes,
       {[](auto& math, auto x) { return inverse_circular(math, x, std::asin(x)); }},
       kInverseBound,
       {{-1, 1}},
       {"arcsin"}},
      {"acos",
       kAllDTypes,
       {[](auto& math, auto x) { return inverse_circular(math, x, std::acos(x)); }},
       kInverseBound,
       {{-1, 1}},
       {"arccos"}},
      {"atan",
       kAllDTypes,
       {[](auto& math, auto x) { return within(math, std::atan(x), atan_ulps(math)); }},
       "4 ULP; vulkan: 4096 ULP",
       {{-10, 10}},
       {"arctan"}},
  };
}

}  // namespace

std::vector<Row> unary_rows() { return joined({exact_rows(), exponential_rows(), trigonometric_rows()}); }

}  // namespace opgate::elementwise
