#include <cmath>
#include <limits>
#include <numbers>

#include "ops/elementwise/errors.hpp"
#include "ops/elementwise/formula.hpp"
#include "support/error.hpp"

namespace opgate::elementwise {
namespace {

/// The error, in ULP, that `strict` math allows for a function that takes several operations.
constexpr int kCompoundUlps = 8;

template <class R>
constexpr R kInfinite = std::numeric_limits<R>::infinity();

/// x * gate(x), where the gate rises from 0 to 1. The usual formula may compute the product before it divides
/// by `divisor`, and so overflow. At -infinity PyTorch gives NaN; the limit, 0, also passes.
template <class R>
Answer<R> gated(const Arithmetic<R>& math, R x, Ball<R> gate, R divisor = 1) {
  const R value = x * gate.value;
  if (x == -kInfinite<R>) return {Ball<R>{value}, within(math, R{0}, 0)};
  if (math.strict()) return within(math, value, kCompoundUlps);
  Answer<R> answer = within(math, value, 2, std::abs(x) * gate.radius);
  if (answer.number.upper() * divisor > math.max()) answer.other = Ball<R>{kInfinite<R>};
  return answer;
}

/// Under `vulkan` math, 1 / (1 + exp(-x)).
template <class R>
Ball<R> sigmoid_of(const Arithmetic<R>& math, R x) {
  const R value = 1 / (1 + std::exp(-x));
  return within(math, value, math.strict() ? kCompoundUlps : (1 - value) * exp_ulps(math, x) + 3.5);
}

/// log(1 + exp(t)). The bound includes the error of t and, under `vulkan` math, the errors of the three
/// operations.
template <class R>
Ball<R> softplus_of(const Arithmetic<R>& math, Ball<R> t) {
  const R value = std::max(t.value, R{0}) + std::log1p(std::exp(-std::abs(t.value)));
  const R slope = 1 / (1 + std::exp(-t.upper()));
  if (math.strict()) return within(math, value, 0, slope * t.radius);
  const R steps = (slope * exp_ulps(math, t.value) + 1) * math.epsilon() + log_slack(math, R{1});
  return within(math, value, 3, slope * t.radius + steps);
}

constexpr auto kSoftplus = []<class R>(const Arithmetic<R>& math, R x, R beta, R threshold) -> Answer<R> {
  const Ball<R> t = math.mul(math.constant(beta), {x});
  const Ball<R> scaled = softplus_of(math, t);
  const Ball<R> curved = within(math, scaled.value / beta, kCompoundUlps, scaled.radius / std::abs(beta));
  const Ball<R> straight = within(math, x, kStrictUlps);
  const bool above = t.value > threshold;
  if (std::abs(t.value - threshold) < t.radius + math.constant(threshold).radius) {
    return {above ? straight : curved, above ? curved : straight};
  }
  if (above) return straight;
  const bool overflows = !math.strict() && math.exp(t).magnitude() > math.max();
  return {curved, overflows ? std::optional(Ball<R>{kInfinite<R> * beta}) : std::nullopt};
};

constexpr auto kMish = []<class R>(const Arithmetic<R>& math, R x) {
  const Ball<R> soft = softplus_of(math, {x});
  Ball<R> gate = tanh_of(math, soft.value);
  gate.radius += soft.radius * (1 - gate.value * gate.value);
  return gated(math, x, gate);
};

constexpr auto kGelu = []<class R>(const Arithmetic<R>& math, R x) {
  const R gate = std::erfc(-x / std::numbers::sqrt2_v<R>) / 2;
  // The gate has three errors: that of erf, that of its argument (erf at least halves it), and that of adding
  // 1.
  return gated(math, x, {gate, erf_error(math) / 2 + 2 * math.epsilon()}, R{2});
};

constexpr auto kGeluTanh = []<class R>(const Arithmetic<R>& math, R x) {
  const R u = std::numbers::sqrt2_v<R> * std::numbers::inv_sqrtpi_v<R> * (x + R{0.044715_wide} * x * x * x);
  const R radius = math.strict() ? 0 : tanh_of(math, u).radius / 2 + 3 * math.epsilon();
  return gated(math, x, {1 / (1 + std::exp(-2 * u)), radius}, R{2});
};

constexpr auto kElu = []<class R>(const Arithmetic<R>& math, R x, R alpha, R scale, R input_scale) {
  if (x > 0) return math.mul(math.constant(scale), {x});
  const Ball<R> t = math.mul(math.constant(input_scale), {x});
  const Ball<R> power = math.operand(math.exp(t));
  const R value = alpha * scale * std::expm1(t.value);
  if (power.is_unconstrained()) return Ball<R>::unconstrained(value);
  const R error =
      math.strict() ? std::exp(t.upper()) * t.radius + math.tiny() : power.radius + math.epsilon();
  return within(math, value, kCompoundUlps, std::abs(alpha * scale) * error);
};

constexpr auto kLeakyRelu = []<class R>(const Arithmetic<R>& math, R x, R slope) {
  return x > 0 ? Ball<R>{x} : math.mul(math.constant(slope), {x});
};

/// Under `vulkan` math the linear part may also be computed as x / 6 + 1 / 2, which cancels near x = -3.
template <class R>
Ball<R> hardsigmoid_of(const Arithmetic<R>& math, R x) {
  const bool cancels = !math.strict() && std::abs(x) < 3 + 16 * math.epsilon();
  return within(math, std::clamp<R>(x + 3, 0, 6) / 6, kStrictUlps, cancels ? 2 * math.epsilon() : 0);
}

/// `rounded` is the threshold, rounded up to the input's dtype, as PyTorch may round it.
constexpr auto kHardshrink = []<class R>(const Arithmetic<R>& math, R x, R threshold,
                                         R rounded) -> Answer<R> {
  const Ball<R> limit = math.constant(threshold);
  const bool kept = !(std::abs(x) <= threshold);
  const bool unsure = std::abs(x) > limit.lower() && std::abs(x) <= std::max(limit.upper(), rounded);
  return {Ball<R>{kept ? x : 0}, unsure ? std::optional(Ball<R>{kept ? 0 : x}) : std::nullopt};
};

void add_rounded_threshold(const Call& call, Formula& formula) {
  formula.scalars.emplace_back(round_to(call.data_dtype(), call.attrs.real("lambd"), Rounding::up));
}

constexpr auto kClamp = []<class R>(const Arithmetic<R>& math, R x, R lowest, R highest) {
  if (std::isnan(lowest) || std::isnan(highest)) return Ball<R>{lowest + highest};
  const R value = std::min(std::max(x, lowest), highest);
  return value == x ? Ball<R>{x} : math.constant(value);
};

constexpr auto kClampIntegers = [](const Integers& n) { return std::min(std::max(n.x, n.y), n.z); };

/// Converts a bound of clamp to an integer dtype. A bound that no element can exceed becomes the dtype's own
/// limit.
AttrValue integer_bound(DType dtype, const AttrValue& given, bool lower) {
  const WideInteger least = lowest_integer(dtype);
  const WideInteger most = highest_integer(dtype);
  WideInteger bound = lower ? least : most;
  if (const auto* real = std::get_if<double>(&given)) {
    if (std::isnan(*real)) fail("a bound is NaN, which {} can't hold", name(dtype));
    bound = static_cast<WideInteger>(std::clamp(*real, -0x1p65, 0x1p65));
  } else if (given != kNone) {
    bound = widened(std::holds_alternative<uint64_t>(given) ? DType::u64 : DType::i64, scalar_integer(given));
  }
  if (lower ? bound > most : bound < least) {
    fail("the {} bound is {}, which {} can't hold", lower ? "lower" : "upper", scalar_real(given),
         name(dtype));
  }
  return static_cast<int64_t>(std::clamp(bound, least, most));
}

void complete_bounds(const Call& call, Formula& formula) {
  const DType dtype = call.data_dtype();
  for (const size_t slot : {size_t{1}, size_t{2}}) {
    AttrValue& bound = formula.scalars[slot];
    if (!is_float(dtype) && formula.integers) {
      bound = integer_bound(dtype, bound, slot == 1);
    } else if (bound == kNone) {
      bound = slot == 1 ? -kInfinite<double> : kInfinite<double>;
    }
  }
}

/// PyTorch converts a bound to u8 as C does, so -1 becomes 255. It refuses a bound below -255.
void wrap_negative_u8_bounds(Call& call) {
  const auto is_real = [&](const char* name) { return std::holds_alternative<double>(call.attrs.get(name)); };
  if (call.data_dtype() != DType::u8 || is_real("min") || is_real("max")) return;
  for (const char* name : {"min", "max"}) {
    const auto* bound = std::get_if<int64_t>(&call.attrs.get(name));
    if (bound != nullptr && *bound < 0 && *bound >= -255)
      call.attrs.set(name, wrap_integer(DType::u8, *bound));
  }
}

void adapt_clamp(const Call& call, Formula& formula) {
  if (call.inputs.size() == 1 && !call.attrs.has("min") && !call.attrs.has("max")) {
    fail("it needs min or max, as an attribute or as an input");
  }
  for (const size_t slot : {size_t{1}, size_t{2}}) {
    if (call.has(slot) && formula.scalars[slot] != kNone) {
      fail("{} is given twice, as an attribute and as an input", call.op->input(slot).name);
    }
    // As in PyTorch, a float bound makes the result a float.
    if (std::holds_alternative<double>(formula.scalars[slot])) formula.integers = {};
  }
  complete_bounds(call, formula);
}

void adapt_gelu(const Call& call, Formula& formula) {
  if (call.attrs.text("approximate") != "tanh") return;
  formula = {.floats = kGeluTanh,
             .turn = -0.7524614220710163_wide,
             .function = "gelu_tanh",
             .scalars = formula.scalars};
}

AttrSpec scalar_attr(std::string name, AttrValue fallback) {
  return {std::move(name), AttrType::scalar, std::move(fallback)};
}

std::vector<Row> ramp_rows() {
  return {
      {"relu",
       kNumbers,
       {[](auto&, auto x) { return x < 0 ? 0 : x; },
        [](const Integers& n) { return std::max<WideInteger>(n.x, 0); }},
       kExact},
      {.name = "leaky_relu",
       .dtypes = kFloats,
       .formula = {kLeakyRelu},
       .bound = "exact for x > 0; otherwise the error of rounding the slope and of one multiplication",
       .attrs = {scalar_attr("negative_slope", 0.01)}},
      {"hardsigmoid",
       kFloats,
       {[](auto& math, auto x) { return hardsigmoid_of(math, x); }},
       "4 ULP; vulkan: plus 2 ULP of 1 for |x| < 3, to allow x / 6 + 1 / 2",
       {{-5, 5}}},
      {"hardswish",
       kFloats,
       {.floats = []<class R>(const Arithmetic<R>& math,
                              R x) { return gated(math, x, hardsigmoid_of(math, x), R{6}); },
        .turn = -1.5},
       "8 ULP; vulkan: the error of x * hardsigmoid(x)",
       {{-5, 5}}},
      {.name = "hardtanh",
       .dtypes = kNumbers,
       .formula = {.floats = kClamp, .integers = kClampIntegers, .function = "clamp"},
       .bound = "exact, except that a bound may be rounded",
       .domains = {{-3, 3}},
       .attrs = {scalar_attr("min_val", int64_t{-1}), scalar_attr("max_val", int64_t{1})},
       .adapt = complete_bounds},
      {.name = "relu6",
       .dtypes = kNumbers,
       .formula = {.floats = kClamp,
                   .integers = kClampIntegers,
                   .function = "clamp",
                   .scalars = {int64_t{0}, int64_t{6}}},
       .bound = kExact},
      {.name = "hardshrink",
       .dtypes = kFloats,
       .formula = {.floats = kHardshrink, .trend = Trend::steps},
       .bound = "exact; where rounding `lambd` decides, both results pass",
       .domains = {{-2, 2}},
       .attrs = {scalar_attr("lambd", 0.5)},
       .adapt = add_rounded_threshold},
      {.name = "clamp",
       .dtypes = kNumbers,
       .formula = {kClamp, kClampIntegers},
       .bound = "exact, except that a bound may be rounded",
       .aliases = {"clip"},
       .attrs = {scalar_attr("min", kNone), scalar_attr("max", kNone)},
       .adapt = adapt_clamp,
       .normalize = wrap_negative_u8_bounds,
       .inputs = {{"self"}, {"min", Role::data, true}, {"max", Role::data, true}}},
  };
}

std::vector<Row> curve_rows() {
  return {
      {"sigmoid",
       kAllDTypes,
       {[](auto& math, auto x) { return sigmoid_of(math, x); }},
       "8 ULP; vulkan: the error of 1 / (1 + exp(-x))",
       {{-10, 10}},
       {"special_expit"}},
      {"silu",
       kFloats,
       {.floats = [](auto& math, auto x) { return gated(math, x, sigmoid_of(math, x)); },
        .turn = -1.2784645427610738_wide},
       "8 ULP; vulkan: the error of x * sigmoid(x)"},
      {"mish",
       kFloats,
       {.floats = kMish, .turn = -1.1924312145154952_wide},
       "8 ULP; vulkan: the error of x * tanh(softplus(x))",
       {{-6, 6}}},
      {.name = "gelu",
       .dtypes = kFloats,
       .formula = {.floats = kGelu, .turn = -0.7517915246935645_wide},
       .bound = "8 ULP; vulkan: the error of x / 2 * (1 + erf) or x / 2 * (1 + tanh), which cancel for x < 0",
       .domains = {{-5, 5}},
       .attrs = {{"approximate", AttrType::text, std::string("none"), {"none", "tanh"}}},
       .adapt = adapt_gelu},
      {.name = "elu",
       .dtypes = kFloats,
       .formula = {kElu},
       .bound = "8 ULP, plus the error of rounding x * input_scale; vulkan: the error of exp(x) - 1",
       .domains = {{-5, 5}},
       .attrs = {scalar_attr("alpha", 1.0), scalar_attr("scale", 1.0), scalar_attr("input_scale", 1.0)}},
      {.name = "softplus",
       .dtypes = kFloats,
       .formula = {kSoftplus},
       .bound = "8 ULP, plus the error of rounding x * beta; vulkan: the error of log(1 + exp(x))",
       .attrs = {scalar_attr("beta", 1.0), scalar_attr("threshold", 20.0)}},
  };
}

}  // namespace

std::vector<Row> activation_rows() { return joined({ramp_rows(), curve_rows()}); }

}  // namespace opgate::elementwise
