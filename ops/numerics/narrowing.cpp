#include "ops/numerics/narrowing.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/numerics/arithmetic.hpp"
#include "ops/tensor/float_format.hpp"

namespace opgate {
namespace {

constexpr int kLargestCode = 127;
/// The relative error of x / scale in f32: two divisions of 2.5 ULP and a product.
constexpr double kQuotientError = 8 * 0x1p-23;

template <class R>
void allow_quantising(DType scale_dtype, std::span<const Ball<R>> block, std::span<R> radii) {
  const FloatFormat& format = float_format(scale_dtype);
  R largest = 0;
  bool known = true;
  bool finite = true;
  for (const Ball<R>& number : block) {
    largest = std::max(largest, number.magnitude());
    known = known && number.radius == 0;
    finite = finite && std::isfinite(number.magnitude());
  }
  const R scale = largest / kLargestCode;
  if (!finite || scale * (1 + kQuotientError) > format.max || largest > float_format(DType::f32).max) {
    std::ranges::fill(radii, std::numeric_limits<R>::infinity());
    return;
  }
  // A subnormal scale may be flushed, and the whole block with it.
  const bool may_vanish = scale < format.min_normal;
  int exponent = 0;
  const bool exact_scale = known && !may_vanish && std::frexp(scale, &exponent) == R{0.5};
  const R scale_error = exact_scale ? 0 : format.epsilon + kQuotientError;
  for (size_t index = 0; index < block.size(); ++index) {
    const Ball<R> number = block[index];
    if (number.magnitude() == 0) continue;
    R step_error = scale / 2 + kQuotientError * number.magnitude();
    if (known) {
      // The code is the nearest one. Near a tie it may be either neighbour.
      const R quotient = std::abs(number.value) / scale;
      const R distance = std::abs(quotient - std::round(quotient));
      if (distance < R{0.5} - kQuotientError * quotient) step_error = distance * scale;
    }
    R radius = number.radius + step_error + scale_error * (number.magnitude() + step_error);
    if (may_vanish) radius = std::max(radius, std::abs(number.value)) + kLargestCode * ulp(scale_dtype, 0);
    radii[index] = std::max(radii[index], radius);
  }
}

}  // namespace

int64_t block_length(Narrowing to) { return float_dtype(to) ? 1 : to == Narrowing::q8_K ? 256 : 32; }

template <class R>
R narrowed_radius(Ball<R> number, DType dtype) {
  if (!std::isfinite(number.value) || number.is_unconstrained()) return number.radius;
  const Ball<R> rounded = Arithmetic<R>::hull(number.value, round_to(dtype, number.lower(), Rounding::down),
                                              round_to(dtype, number.upper(), Rounding::up));
  const R size = std::abs(number.value);
  return std::max(rounded.radius, size < float_format(dtype).min_normal ? size : 0);
}

template <class R>
void allow_narrowing(Narrowing to, std::span<const Ball<R>> block, std::span<R> radii) {
  const std::optional<DType> dtype = float_dtype(to);
  if (!dtype) return allow_quantising(to == Narrowing::q8_K ? DType::f32 : DType::f16, block, radii);
  for (size_t index = 0; index < block.size(); ++index)
    radii[index] = std::max(radii[index], narrowed_radius(block[index], *dtype));
}

template double narrowed_radius(Ball<double>, DType);
template WideFloat narrowed_radius(Ball<WideFloat>, DType);
template void allow_narrowing(Narrowing, std::span<const Ball<double>>, std::span<double>);
template void allow_narrowing(Narrowing, std::span<const Ball<WideFloat>>, std::span<WideFloat>);

}  // namespace opgate
