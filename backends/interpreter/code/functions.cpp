// The errors here are those of the section "Precision of Individual Operations" in the Vulkan specification.
#include "backends/interpreter/code/functions.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace opgate::interpreter {
namespace {

double accurate_result(Op op, double x, double y) {
  switch (op) {
    case Op::real_divide: return x / y;
    case Op::sqrt: return std::sqrt(x);
    case Op::inverse_sqrt: return 1 / std::sqrt(x);
    case Op::exp: return std::exp(x);
    case Op::exp2: return std::exp2(x);
    case Op::log: return std::log(x);
    case Op::log2: return std::log2(x);
    case Op::pow: return std::pow(x, y);
    case Op::sin: return std::sin(x);
    case Op::cos: return std::cos(x);
    case Op::tan: return std::tan(x);
    case Op::asin: return std::asin(x);
    case Op::acos: return std::acos(x);
    case Op::atan: return std::atan(x);
    case Op::atan2: return std::atan2(x, y);
    case Op::sinh: return std::sinh(x);
    case Op::cosh: return std::cosh(x);
    case Op::tanh: return std::tanh(x);
    case Op::asinh: return std::asinh(x);
    case Op::acosh: return std::acosh(x);
    default: return std::atanh(x);
  }
}

/// Computes in one format, with each step as far off as the device's `function_error` says.
class Approximation {
 public:
  Approximation(Format format, const FloatRules& rules)
      : format_(format),
        flush_(rules[format].flush),
        half_(format == Format::f16),
        side_(static_cast<int>(rules.device.function_error)) {}

  double rounded(double value) const {
    return real_from_bits(format_, real_to_bits(format_, value, {.flush = flush_}));
  }

  /// A function whose error the table gives directly, or else one that inherits its error from a formula.
  double result(Op op, double x, double y = 0) const {
    const double exact = accurate_result(op, x, y);
    switch (op) {
      case Op::real_divide: return off_by_ulps(exact, 2.5);
      case Op::sqrt: return off_by_ulps(exact, 3);
      case Op::inverse_sqrt: return off_by_ulps(exact, 2);
      case Op::exp:
      case Op::exp2: return off_by_ulps(exact, (half_ ? 1 : 3) + 2 * std::abs(x));
      case Op::log:
      case Op::log2:
        return x >= 0.5 && x <= 2 ? off_by(exact, half_ ? 0x1p-7 : 0x1p-21) : off_by_ulps(exact, 3);
      case Op::sin:
      case Op::cos: return std::clamp(off_by(exact, sine_error(x)), -1.0, 1.0);
      case Op::atan:
      case Op::atan2: return off_by_ulps(exact, half_ ? 5 : 4096);
      default: break;
    }
    // NaN and infinity are kept: where the formula overflows and the function does not, use the function.
    const double inherited = by_formula(op, x, y);
    return std::isfinite(inherited) && std::isfinite(exact) ? inherited : exact;
  }

  double by_formula(Op op, double x, double y) const {
    const auto root = [&](double value) { return result(Op::sqrt, rounded(value)); };
    switch (op) {
      case Op::pow: return result(Op::exp2, rounded(y * result(Op::log2, x)));
      case Op::tan: return result(Op::real_divide, result(Op::sin, x), result(Op::cos, x));
      case Op::asin: return result(Op::atan2, x, root(1 - rounded(x * x)));
      case Op::acos: return result(Op::atan2, root(1 - rounded(x * x)), x);
      case Op::sinh: return rounded(rounded(result(Op::exp, x) - result(Op::exp, -x)) * 0.5);
      case Op::cosh: return rounded(rounded(result(Op::exp, x) + result(Op::exp, -x)) * 0.5);
      case Op::tanh: return result(Op::real_divide, by_formula(Op::sinh, x, 0), by_formula(Op::cosh, x, 0));
      case Op::asinh:
        return std::copysign(result(Op::log, rounded(std::abs(x) + root(rounded(x * x) + 1))), x);
      case Op::acosh: return result(Op::log, rounded(x + root(rounded(x * x) - 1)));
      default: return result(Op::log, result(Op::real_divide, rounded(1 + x), rounded(1 - x))) * 0.5;
    }
  }

 private:
  /// Of the format, near a value. Below the normal numbers it is smaller than the truth, which is safe.
  double spacing(double value) const { return std::ldexp(1.0, std::ilogb(value) - (half_ ? 10 : 23)); }

  /// Vulkan promises nothing beyond pi. There this is the error that the assumption `large_angles` allows.
  double sine_error(double angle) const {
    const double reduction = std::abs(angle) > std::numbers::pi ? 4 * spacing(1) * std::abs(angle) : 0;
    return (half_ ? 0x1p-7 : 0x1p-11) + reduction;
  }

  double off_by_ulps(double exact, double ulps) const {
    return std::isnormal(exact) ? off_by(exact, ulps * spacing(exact)) : exact;
  }

  /// A result that the format holds exactly stays as it is, as exp(0) and log(1) do on real devices.
  double off_by(double exact, double error) const {
    const double nearest = rounded(exact);
    if (side_ == 0 || nearest == exact || nearest == 0 || !std::isfinite(nearest)) return nearest;
    const double edge = exact + side_ * error;
    double value = rounded(edge);
    if (std::abs(value - exact) >= error && value != 0) value = rounded(edge - side_ * spacing(edge));
    return std::isfinite(value) && std::abs(value - exact) < error ? value : nearest;
  }

  Format format_;
  bool flush_;
  bool half_;
  int side_;
};

}  // namespace

double function_result(Op op, Format format, const FloatRules& rules, double x, double y) {
  const Behaviour& device = rules.device;
  // The table covers f16 and f32. Other formats are rounded correctly here.
  if (format != Format::f16 && format != Format::f32) return accurate_result(op, x, y);
  if (device.function_error != FunctionError::none) return Approximation(format, rules).result(op, x, y);
  if (op == Op::tanh && device.tanh_overflows && std::isfinite(x))
    return Approximation(format, rules).by_formula(op, x, y);
  if (op == Op::real_divide && device.divide_by_reciprocal) {
    const double reciprocal = Approximation(format, rules).rounded(1 / y);
    const double smallest_normal = format == Format::f16 ? 0x1p-14 : 0x1p-126;
    // Like real hardware it flushes the reciprocal, which Vulkan allows: a divisor that large has no bound.
    if (std::isfinite(reciprocal))
      return x * (std::abs(y) * smallest_normal > 1 ? reciprocal * 0 : reciprocal);
  }
  return accurate_result(op, x, y);
}

}  // namespace opgate::interpreter
