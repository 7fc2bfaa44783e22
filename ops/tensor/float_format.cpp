#include "ops/tensor/float_format.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <limits>

namespace opgate {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr std::array<FloatFormat, 4> kFormats{{
    {11, -14, 15, 0x1p-10, 0x1p-14, 65504.0},
    {8, -126, 127, 0x1p-7, 0x1p-126, 0x1.fep127},
    {24, -126, 127, 0x1p-23, 0x1p-126, FLT_MAX},
    {53, -1022, 1023, 0x1p-52, 0x1p-1022, DBL_MAX},
}};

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

uint64_t encode_f16(double rounded) {
  const uint64_t sign = std::signbit(rounded) ? 0x8000 : 0;
  const double size = std::abs(rounded);
  if (std::isnan(size)) return sign | 0x7e00;
  if (std::isinf(size)) return sign | 0x7c00;
  if (size < 0x1p-14) return sign | static_cast<uint64_t>(size * 0x1p24);
  return sign | ((std::bit_cast<uint64_t>(size) >> 42) - (uint64_t{1023 - 15} << 10));
}

double decode_f16(uint64_t bits) {
  const uint64_t field = bits & 0x7fff;
  auto size = std::bit_cast<double>((field + (uint64_t{1023 - 15} << 10)) << 42);
  if (field < 0x400) size = static_cast<double>(field) * 0x1p-24;
  if (field >= 0x7c00) size = field == 0x7c00 ? kInfinity : std::numeric_limits<double>::quiet_NaN();
  return std::bit_cast<double>(std::bit_cast<uint64_t>(size) | (bits & 0x8000) << 48);
}

/// The position of a value among all the dtype's values in ascending order. Both zeros are at position 0.
int64_t ordinal(DType dtype, double value) {
  const auto size = static_cast<int64_t>(encode_float(dtype, std::abs(value)));
  return value < 0 ? -size : size;
}

}  // namespace

const FloatFormat& float_format(DType dtype) { return kFormats.at(static_cast<size_t>(dtype)); }

double round_to(DType dtype, double value, Rounding rounding) {
  if (dtype == DType::f64 || value == 0 || !std::isfinite(value)) return value;
  const FloatFormat& format = float_format(dtype);
  const bool nearest = rounding == Rounding::nearest_even;
  const bool away = (rounding == Rounding::down) == std::signbit(value);
  double size = round_magnitude(format, std::abs(value), nearest, away);
  if (size > format.max) size = nearest || away ? kInfinity : format.max;
  return std::copysign(size, value);
}

double round_to(DType dtype, long double value, Rounding rounding) {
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
  switch (dtype) {
    case DType::f16: return encode_f16(round_to(dtype, value));
    case DType::bf16: return std::bit_cast<uint32_t>(static_cast<float>(round_to(dtype, value))) >> 16;
    case DType::f32: return std::bit_cast<uint32_t>(static_cast<float>(value));
    default: return std::bit_cast<uint64_t>(value);
  }
}

double decode_float(DType dtype, uint64_t bits) {
  switch (dtype) {
    case DType::f16: return decode_f16(bits);
    case DType::bf16: return std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
    case DType::f32: return std::bit_cast<float>(static_cast<uint32_t>(bits));
    default: return std::bit_cast<double>(bits);
  }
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
