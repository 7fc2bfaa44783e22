#include <algorithm>
#include <bit>

#include "harness/cases/generators.hpp"
#include "ops/tensor/float_format.hpp"

namespace opgate::cases {
namespace {

constexpr uint64_t low_bits(int count) { return count >= 64 ? UINT64_MAX : (uint64_t{1} << count) - 1; }

/// Sets the last `dropped` bits to the middle of their range, or to one step above or below it. Such values
/// expose the rounding rule of a conversion that drops those bits, and also a double rounding.
uint64_t near_tie(uint64_t bits, int dropped, Random& random) {
  if (dropped < 1) return bits;
  const uint64_t tie = (bits & ~low_bits(dropped)) | uint64_t{1} << (dropped - 1);
  return dropped == 1 ? tie : tie + random.pick({0, 0, 1, -1});
}

int width_of(DType dtype) { return 8 * static_cast<int>(size_of(dtype)); }

/// Draws a finite number, with every exponent equally likely. For a conversion, half of the numbers lie in or
/// near the range of the result's dtype, and half of that half lie at or next to a tie.
uint64_t wide_float(DType dtype, std::optional<DType> result, Random random) {
  const FloatFormat& format = float_format(dtype);
  const int fraction_bits = format.digits - 1;
  const int subnormal = format.min_exponent - 1;
  uint64_t fraction = random.next() & low_bits(fraction_bits);
  int64_t exponent = random.between(subnormal, format.max_exponent);
  if (result && random.chance(0.5)) {
    int64_t kept = 0;  // The fraction's bits that the result has room for.
    if (is_float(*result)) {
      const FloatFormat& narrow = float_format(*result);
      exponent = random.between(std::max(subnormal, narrow.min_exponent - narrow.digits),
                                std::min(format.max_exponent, narrow.max_exponent + 1));
      kept = narrow.digits - 1 - std::max<int64_t>(0, narrow.min_exponent - exponent);
    } else {
      kept = exponent = random.between(-1, std::min(format.max_exponent, width_of(*result)));
    }
    if (kept >= 0 && random.chance(0.5))
      fraction = near_tie(fraction, fraction_bits - static_cast<int>(kept), random);
  }
  if (exponent == subnormal) fraction >>= random.between(0, fraction_bits - 1);
  const uint64_t sign = random.next() & 1;
  return sign << (width_of(dtype) - 1) | static_cast<uint64_t>(exponent - subnormal) << fraction_bits |
         fraction;
}

/// Half of the integers are uniform over the dtype's range. For the other half, the bit length is uniform.
uint64_t wide_integer(DType dtype, std::optional<DType> result, Random random) {
  if (dtype == DType::boolean) return random.next() & 1;
  if (random.chance(0.5)) return random.next();
  const bool is_signed = is_signed_integer(dtype);
  uint64_t size = random.next();
  size &= low_bits(static_cast<int>(random.between(1, width_of(dtype) - (is_signed ? 1 : 0))));
  if (result && is_float(*result) && random.chance(0.5)) {
    size = near_tie(size, static_cast<int>(std::bit_width(size)) - float_format(*result).digits, random);
  }
  return is_signed && random.chance(0.5) ? 0 - size : size;
}

}  // namespace

Tensor generate_wide(const Target& target) {
  if (target.use.domain.required) return generate({}, target);
  const DType dtype = target.desc.dtype;
  const std::optional<DType> result = target.converted_to();
  const auto draw = is_float(dtype) ? wide_float : wide_integer;
  return tensor_of_bits(target.desc,
                        [&](uint64_t index) { return draw(dtype, result, Random(target.random.at(index))); });
}

}  // namespace opgate::cases
