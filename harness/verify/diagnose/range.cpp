// Experiments that detect wrong handling of NaN, infinities, overflow and underflow.
#include <algorithm>
#include <climits>
#include <cmath>
#include <ranges>

#include "harness/verify/diagnose/hypotheses.hpp"

namespace opgate::diagnosis {
namespace {

constexpr double kOrdinaryValue = 0.75;
/// Moderate numbers lie between 2^-kModerate and 2^kModerate in size.
constexpr int kModerate = 3;

/// Scales the inputs so that all are below 2^top. Scaling all of them by one power of two keeps every
/// rounding error, so it fixes only an overflow or an underflow. If their exponents are too far apart for
/// that, each input keeps its sign and significand, and gets a moderate exponent.
std::optional<Variation> moderated(const Failure& failure, int top) {
  constexpr int kWidestSpread = 16;
  int least = kModerate;
  int most = INT_MIN;
  failure.mapped([&](double value) {
    if (std::isfinite(value) && value != 0) {
      least = std::min(least, std::ilogb(value));
      most = std::max(most, std::ilogb(value));
    }
    return value;
  });
  const bool together = most >= top && most - least <= kWidestSpread;
  return failure.mapped([&](double value) {
    if (!std::isfinite(value) || value == 0) return value;
    const int exponent = std::ilogb(value);
    return std::ldexp(value,
                      together ? top - 1 - most : std::clamp(exponent, -kModerate, top - 1) - exponent);
  });
}

}  // namespace

Conclusion stops_short_of_a_limit(const Failure& failure) {
  const DType dtype = failure.got().dtype();
  if (is_float(dtype)) {
    const double largest = float_format(dtype).max;
    const bool clamped = failure.all_wrong(
        [&](double got, double want) { return std::abs(got) == largest && want / got > 1; });
    return clamped ? conclude(Kind::range,
                              "it gives the largest finite number where the result should be infinite")
                   : std::nullopt;
  }
  const bool at_limit = dtype != DType::boolean && failure.all_wrong([&](double, double want) {
    return want == static_cast<double>(highest_integer(dtype)) ||
           (want < 0 && want == static_cast<double>(lowest_integer(dtype)));
  });
  return at_limit ? conclude(Kind::range, "it is wrong only where the result is at a limit of its dtype")
                  : std::nullopt;
}

Conclusion mishandles_nan(const Failure& failure) {
  if (failure.fixed_by(
          failure.mapped([](double value) { return std::isnan(value) ? kOrdinaryValue : value; }))) {
    return failure.all_wrong([](double, double want) { return std::isnan(want); })
               ? conclude(Kind::nan, "it gives a number where the result should be NaN")
               : conclude(Kind::nan, "it is right when the inputs hold no NaN");
  }
  const auto finite = [](double value) { return std::isfinite(value) ? value : kOrdinaryValue; };
  return failure.fixed_by(failure.mapped(finite))
             ? conclude(
                   Kind::nan,
                   "it is right when the inputs hold no infinity or NaN, so look for inf - inf or 0 * inf")
             : std::nullopt;
}

Conclusion starts_at_zero(const Failure& failure) {
  if (failure.attempt.inputs.empty()) return {};
  const auto selected = [&] {
    const Tensor& input = failure.attempt.inputs.front();
    const double want = true_value(failure.wanted(), failure.wrong.front());
    return std::ranges::any_of(std::views::iota(int64_t{0}, input.numel()),
                               [&](int64_t index) { return input.real(index) == want; });
  };
  for (const double sign : {1.0, -1.0}) {
    const bool stuck =
        failure.all_wrong([&](double got, double want) { return got == 0 && sign * want < 0; });
    if (!stuck || !selected() ||
        !failure.fixed_by(failure.mapped([&](double value) { return sign * value < 0 ? -value : value; })))
      continue;
    return sign > 0 ? conclude(Kind::range,
                               "it gives 0 for every negative result, as a maximum that starts at 0 does")
                    : conclude(Kind::range,
                               "it gives 0 for every positive result, as a minimum that starts at 0 does");
  }
  return {};
}

Conclusion leaves_its_range(const Failure& failure) {
  constexpr double kGross = 0.5;
  // A wrong boolean always has a large relative error, however small the cause is.
  if (failure.got().dtype() == DType::boolean) return {};
  if (failure.ordinary || !is_float(failure.call().data_dtype()) || failure.relative_error() < kGross)
    return {};
  // Products of moderate numbers may still be large. Try smaller inputs too, but only if every wrong result
  // is zero, infinite or NaN.
  const bool collapsed =
      failure.all_wrong([](double got, double) { return got == 0 || !std::isfinite(got); });
  return failure.fixed_by(moderated(failure, kModerate)) ||
                 (collapsed && failure.fixed_by(moderated(failure, 0)))
             ? conclude(Kind::range,
                        "it is right when the inputs are moderate in size, so look for an overflow or an "
                        "underflow")
             : std::nullopt;
}

}  // namespace opgate::diagnosis
