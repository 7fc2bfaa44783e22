#include <cmath>
#include <limits>
#include <numbers>

#include "ops/elementwise/division.hpp"
#include "ops/elementwise/errors.hpp"
#include "ops/elementwise/formula.hpp"
#include "support/error.hpp"

namespace opgate::elementwise {
namespace {

constexpr auto kMul = []<class R>(const Arithmetic<R>& math, R a, R b) {
  const bool subnormal = std::min(std::abs(a), std::abs(b)) < math.tiny();
  return subnormal && a * b != 0 ? within(math, a * b, 1) : math.mul({a}, {b});
};

/// The low 64 bits of a product. No dtype keeps more.
WideInteger wrapping_product(WideInteger a, WideInteger b) {
  return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
}

/// The sign is computed separately, because on x86 glibc's extended-precision pow gives infinity for
/// (-infinity) ^ (-2^63).
template <class R>
R true_power(R x, R y) {
  if (x < 0 && std::isfinite(x) && y != std::trunc(y)) return std::numeric_limits<R>::quiet_NaN();
  const bool odd = std::signbit(x) && y == std::trunc(y) && y / 2 != std::trunc(y / 2);
  return (odd ? -1 : 1) * std::pow(std::abs(x), y);
}

/// The driver's pow and atan2 are undefined at zero. They may flush a subnormal argument to zero after the
/// kernel's own test found it non-zero.
template <class R>
bool may_be_flushed(const Arithmetic<R>& math, R x) {
  return !math.strict() && x != 0 && std::abs(x) < math.tiny();
}

/// Under `vulkan` math it is exp2(y * log2|x|), with the sign and the special values that the op defines.
constexpr auto kPow = []<class R>(const Arithmetic<R>& math, R x, R y) {
  const R value = true_power(x, y);
  if (may_be_flushed(math, x) && y < 0) return Ball<R>::unconstrained(value);
  if (!std::isfinite(x) || !std::isfinite(y) || x == 0) return Ball<R>{value};
  if (math.strict() || std::isnan(value)) return within(math, capped(math, x, value), kStrictUlps);
  const R power = y * std::log2(std::abs(x));
  const R exponent_error = 4 * math.epsilon() * std::abs(power) + std::abs(y) * log_slack(math, std::abs(x));
  if (std::abs(power) - exponent_error > 2 * std::ilogb(math.max()))
    return within(math, capped(math, x, value), 0);
  if (exponent_error > 1) return Ball<R>::unconstrained(value);
  const R bounded = capped(math, x, value);
  return within(math, bounded, exp_ulps(math, power),
                std::abs(bounded) * std::expm1(exponent_error * std::numbers::ln2_v<R>));
};

/// As in PyTorch, a negative exponent gives the reciprocal, truncated.
WideInteger integer_power(const Integers& n) {
  if (n.y < 0 && n.x != 1 && n.x != -1) return 0;
  WideInteger power = 1;
  WideInteger square = n.x;
  for (WideInteger rest = n.y < 0 ? -n.y : n.y; rest != 0; rest /= 2) {
    if (rest % 2 != 0) power = wrapping_product(power, square);
    square = wrapping_product(square, square);
  }
  return power;
}

constexpr auto kAtan2 = []<class R>(const Arithmetic<R>& math, R y, R x) {
  const R value = std::atan2(y, x);
  const bool undefined = may_be_flushed(math, std::max(std::abs(y), std::abs(x)));
  return undefined ? Ball<R>::unconstrained(value) : within(math, value, atan_ulps(math));
};

void check_alpha(const Call& call, Formula& formula) {
  const DType dtype = call.data_dtype();
  if (is_float(dtype)) return;
  if (!call.attrs.is_whole("alpha")) {
    fail("alpha is {}, but for {} it must be an integer", call.attrs.real("alpha"), name(dtype));
  }
  formula.scalars.back() = wrap_integer(dtype, call.attrs.integer("alpha"));
}

void adapt_div(const Call& call, Formula& formula) {
  if (!call.attrs.has("rounding_mode")) return;
  if (call.data_dtype() == DType::boolean) fail("bool takes no rounding_mode; use cast first");
  Formula rounding = call.attrs.text("rounding_mode") == "floor" ? floor_division() : truncating_division();
  rounding.scalars = formula.scalars;
  formula = rounding;
}

std::optional<Domain> small_divisors(DType dtype, size_t input) {
  if (input == 0) return std::nullopt;
  return is_signed_integer(dtype) ? Domain{-20, 20} : Domain{1, 20};
}

std::optional<Domain> small_powers(DType dtype, size_t input) {
  return Domain{input == 0 && is_signed_integer(dtype) ? -9.0 : 0.0, 9};
}

/// An alpha of 1 or -1 only chooses between a sum and a difference.
template <int kSign>
void adapt_sum(const Call& call, Formula& formula) {
  check_alpha(call, formula);
  if (std::abs(call.attrs.real("alpha")) != 1) return;
  formula.floats = [](auto& math, auto a, auto b, auto alpha) { return math.add({a}, {kSign * alpha * b}); };
}

template <int kSign>
Row sum_row(const std::string& name, DTypeSet dtypes, const std::vector<std::string>& aliases) {
  return {
      .name = name,
      .dtypes = dtypes,
      .formula = {[](auto& math, auto a, auto b, auto alpha) {
                    return math.add({a}, math.mul(math.constant(kSign * alpha), {b}));
                  },
                  [](const Integers& n) { return n.x + kSign * wrapping_product(n.y, n.z); }},
      .bound =
          "1 ULP for the sum, plus 2 ULP for rounding alpha and multiplying by it; exact if no step rounds",
      .aliases = aliases,
      .attrs = {{"alpha", AttrType::scalar, int64_t{1}}},
      .adapt = adapt_sum<kSign>};
}

Row division_row(std::string name, Formula formula, std::string bound) {
  return {.name = std::move(name),
          .dtypes = kNumbers,
          .formula = std::move(formula),
          .bound = std::move(bound),
          .domains = {{-20, 20}, {-4, 4}},
          .integer_domain = small_divisors};
}

}  // namespace

std::vector<Row> arithmetic_rows() {
  return {
      sum_row<1>("add", kAllDTypes, {}),
      sum_row<-1>("sub", kNumbers, {"subtract"}),
      {"mul",
       kAllDTypes,
       {kMul, [](const Integers& n) { return wrapping_product(n.x, n.y); }},
       "1 ULP; exact if the product is representable",
       {{-10, 10}},
       {"multiply"}},
      {.name = "div",
       .dtypes = kAllDTypes,
       .formula = {[](auto& math, auto a, auto b) { return quotient(math, a, b); }},
       .bound = "2 ULP; vulkan: 2.5 ULP, and unconstrained for a divisor above 2^126",
       .domains = {{-100, 100}, {-10, 10}},
       .aliases = {"divide", "true_divide"},
       .attrs = {{"rounding_mode", AttrType::text, kNone, {"trunc", "floor"}}},
       .adapt = adapt_div},
      division_row(
          "floor_divide", floor_division(),
          "exact for results up to 2^21, and 3 ULP above; vulkan: the floor of any quotient that div allows"),
      division_row("remainder", floor_remainder(), "1 ULP; vulkan: the error of a - b * floor(a / b)"),
      division_row("fmod", truncating_remainder(), "exact; vulkan: the error of a - b * trunc(a / b)"),
      {.name = "pow",
       .dtypes = kNumbers,
       .formula = {kPow, integer_power},
       .bound = "4 ULP; vulkan: the error of exp2(y * log2|x|), with the correct sign and special values",
       .domains = {{0.1, 4}, {-4, 4}},
       .integer_domain = small_powers,
       .inputs = {{"self"}, {"exponent"}}},
      {"atan2", kAllDTypes, {kAtan2}, "4 ULP; vulkan: 4096 ULP", {{-10, 10}}, {"arctan2"}},
      {"maximum",
       kAllDTypes,
       {[](auto&, auto a, auto b) { return std::isnan(b) ? b : std::max(a, b); },
        [](const Integers& n) { return std::max(n.x, n.y); }},
       "exact; NaN if either input is NaN"},
      {"minimum",
       kAllDTypes,
       {[](auto&, auto a, auto b) { return std::isnan(b) ? b : std::min(a, b); },
        [](const Integers& n) { return std::min(n.x, n.y); }},
       "exact; NaN if either input is NaN"},
  };
}

}  // namespace opgate::elementwise
