#include "ops/tensor/float_format.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace opgate {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Rounds a finite, positive double to a narrower format, by working on its bits. The result may be larger
/// than the format's largest number.
double round_magnitude(const FloatFormat& format, double size, bool nearest, bool away) {
  auto bits = std::bit_cast<uint64_t>(size);
  const int exponent = static_cast<int>(bits >> 52) - 1023;
  const int dropped = 53 - format.digits + std::max(0, format.min_exponent - exponent);
  if (dropped > 52) {
    const double least = format.min_normal * format.epsilon;
    return (nearest ? size > least / 2 : away) ? least : 0;
  }
  const uint64_t mask = (uint64_t{1} << dropped) - 1;
  const uint64_t odd = (bits | uint64_t{1} << 52) >> dropped & 1;
  bits += nearest ? (mask >> 1) + odd : mask * static_cast<uint64_t>(away);
  return std::bit_cast<double>(bits & ~mask);
}

/// The position of a value among all the dtype's values in ascending order. Both zeros are at position 0.
int64_t ordinal(DType dtype, double value) {
  const auto size = static_cast<int64_t>(encode_float(dtype, std::abs(value)));
  return value < 0 ? -size : size;
}

}  // namespace

const FloatFormat& float_format(DType dtype) {
  if (!is_float(dtype)) throw std::logic_error("only a float dtype has a float format");
  return format_of(dtype).floats;
}

double round_in_general(DType dtype, double value, Rounding rounding) {
  if (dtype == DType::f64 || value == 0 || !std::isfinite(value)) return value;
  const FloatFormat& format = float_format(dtype);
  const bool nearest = rounding == Rounding::nearest_even;
  const bool away = (rounding == Rounding::down) == std::signbit(value);
  double size = round_magnitude(format, std::abs(value), nearest, away);
  if (size > format.max) size = nearest || away ? kInfinity : format.max;
  return std::copysign(size, value);
}

double round_to(DType dtype, WideFloat value, Rounding rounding) {
  const auto nearest = static_cast<double>(value);
  if (nearest == value || std::isnan(nearest)) return round_to(dtype, nearest, rounding);
  const double below = nearest < value ? nearest : std::nextafter(nearest, -kInfinity);
  const double above = nearest > value ? nearest : std::nextafter(nearest, kInfinity);
  if (rounding != Rounding::nearest_even) {
    return round_to(dtype, rounding == Rounding::down ? below : above, rounding);
  }
  if (dtype == DType::f64) return nearest;
  // Round to the odd neighbour first, so that the second rounding cannot see a tie that the first created.
  return round_to(dtype, (std::bit_cast<uint64_t>(below) & 1) != 0 ? below : above, rounding);
}

uint64_t encode_float(DType dtype, double value) {
  uint64_t bits = 0;
  format_of(dtype).encode({&value, 1}, reinterpret_cast<std::byte*>(&bits));
  return bits;
}

double decode_float(DType dtype, uint64_t bits) {
  double value = 0;
  format_of(dtype).decode(reinterpret_cast<const std::byte*>(&bits), {&value, 1});
  return value;
}

double ulp(DType dtype, double value) {
  const FloatFormat& format = float_format(dtype);
  const uint64_t size = std::bit_cast<uint64_t>(std::clamp(std::abs(value), format.min_normal, format.max));
  return std::bit_cast<double>(size >> 52 << 52) * format.epsilon;
}

uint64_t ulp_distance(DType dtype, double a, double b) {
  const int64_t from = ordinal(dtype, std::min(a, b));
  const int64_t to = ordinal(dtype, std::max(a, b));
  return static_cast<uint64_t>(to) - static_cast<uint64_t>(from);
}

}  // namespace opgate
