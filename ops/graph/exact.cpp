#include "ops/graph/exact.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "ops/tensor/float_format.hpp"

namespace opgate {
namespace {

/// The number of pairs whose terms do not cancel. Their sum is the result, which then fits even a bf16
/// exactly.
constexpr int64_t kUnmatchedPairs = 16;
/// With more large pairs, each term would be so small that an f16 sum of two terms would not round.
constexpr int64_t kMostLargePairs = 256;
/// The significand bits of a large factor. With so few, every float dtype holds it exactly.
constexpr int kLargeDigits = 8;
/// `mantissa` factors are multiples of this. A 21-bit multiple then stays within the range of f16, and the
/// product of two factors is a normal number.
constexpr double kMantissaUnit = 0x1p-6;

int64_t coprime_step(int64_t modulus, double fraction) {
  auto step = static_cast<int64_t>(static_cast<double>(modulus) * fraction);
  while (std::gcd(step, modulus) > 1) ++step;
  return step;
}

/// An integer of exactly `bits` bits, taken from the high bits of a random number.
int64_t with_bits(uint64_t draw, int bits) {
  return static_cast<int64_t>((draw | 1ULL << 63) >> (64 - bits));
}

double with_sign(uint64_t draw, double size) { return (draw & 1) != 0 ? -size : size; }

}  // namespace

ExactFactors::ExactFactors(ExactKind kind, int64_t length, DType left, DType right, Random random,
                           int spare_bits)
    : kind_(kind),
      length_(length),
      dtypes_{left, right},
      random_(random),
      pairs_(length / 2),
      steps_{coprime_step(pairs_, 0.618), coprime_step(pairs_, 0.414)} {
  const DType accumulator = left == DType::f64 || right == DType::f64 ? DType::f64 : DType::f32;
  budget_bits_ = std::max(float_format(accumulator).digits - 1 - spare_bits, 12);
  small_budget_ = int64_t{kind == ExactKind::cancel ? 1 : 3} << (budget_bits_ - 1);
  if (kind == ExactKind::cancel) large_pairs_ = std::clamp<int64_t>(pairs_ / 2, 1, kMostLargePairs);
}

ExactFactors ExactFactors::terms(ExactKind kind, int64_t length, DType dtype, Random random) {
  ExactFactors factors(kind, length, dtype, dtype, random);
  factors.unit_right_ = true;
  return factors;
}

bool ExactFactors::suits() const {
  if (kind_ == ExactKind::small) return true;
  if (!is_float(dtypes_[left_side]) || !is_float(dtypes_[right_side])) return false;
  if (kind_ == ExactKind::cancel) return length_ >= 3;
  return pairs_ >= (unit_right_ ? 1 : 2);
}

double ExactFactors::left(int64_t row, int64_t k) const { return factor(left_side, row, k); }

double ExactFactors::right(int64_t row, int64_t k) const {
  return unit_right_ ? 1 : factor(right_side, row, k);
}

ExactFactors::Place ExactFactors::place_of(int64_t k) const {
  if (k < pairs_) return {k * steps_[0] % pairs_, false};
  if (k < length_ - pairs_) return {pairs_, false};
  return {(length_ - 1 - k) * steps_[1] % pairs_, true};
}

uint64_t ExactFactors::draw(Side side, int64_t row, int64_t counter) const {
  return random_.at(static_cast<uint64_t>(row) << 33 ^ static_cast<uint64_t>(counter) << 1 ^ side);
}

double ExactFactors::factor(Side side, int64_t row, int64_t k) const {
  const Place place = place_of(k);
  if (kind_ == ExactKind::mantissa) return mantissa_factor(side, row, place);
  return place.pair < large_pairs_ ? large_factor(side, row, place) : small_factor(side, row, place);
}

// A factor from 1 to 3, of either sign. If the sum is too long to stay exact with those, the factors are 1 or
// -1. In a still longer sum, some are 0.
double ExactFactors::small_factor(Side side, int64_t row, Place place) const {
  if (pairs_ - place.pair > small_budget_ / 2) return 0;
  const bool matched = place.pair < pairs_ - kUnmatchedPairs;
  const uint64_t bits = draw(side, row, 2 * place.pair + (place.partner && !matched ? 1 : 0));
  const DType dtype = dtypes_[side];
  if (dtype == DType::boolean) return 1;
  const bool allows_three = length_ * (unit_right_ ? 3 : 9) <= small_budget_;
  const auto size = static_cast<double>(allows_three ? 1 + (bits >> 8) % 3 : 1);
  if (is_unsigned_integer(dtype)) return size;
  return with_sign(bits + (place.partner && side == left_side ? 1 : 0), size);
}

// The large terms of the first half have the same sign, so the partial sum grows. Small terms lie between
// them, so a narrow accumulator rounds even if it only ever adds two terms.
double ExactFactors::large_factor(Side side, int64_t row, Place place) const {
  const int term_bits = budget_bits_ - static_cast<int>(std::bit_width(uint64_t(2 * large_pairs_ - 1)));
  const int share = unit_right_ ? term_bits : (term_bits + side) / 2;
  const int bits = std::min(share, float_format(dtypes_[side]).max_exponent + 1);
  const int digits = std::min(bits, kLargeDigits);
  const auto size =
      static_cast<double>(with_bits(draw(side, row, 2 * place.pair), digits) << (bits - digits));
  return with_sign(draw(side, row, length_ + 1) + (place.partner && side == left_side ? 1 : 0), size);
}

// The pairs are assigned to the left and the right operand alternately. In the pairs of its own operand, a
// row is zero except in one pair. That pair holds two numbers with full significands, which cancel except for
// their last bits, so a kernel that truncates them loses the result. In the pairs of the other operand, the
// row holds a small odd multiplier, so that rounding a product to a 16-bit format is also detected.
double ExactFactors::mantissa_factor(Side side, int64_t row, Place place) const {
  if (place.pair == pairs_) return 0;
  const int sides = unit_right_ ? 1 : 2;
  const auto owner = static_cast<Side>(place.pair % sides);
  const int term_bits = budget_bits_ - sides;
  const int wide_bits = std::min(term_bits, float_format(dtypes_[owner]).digits);
  const uint64_t bits = draw(side, row, 2 * place.pair);
  if (side != owner) {
    const int room = std::min(term_bits - wide_bits, 4);
    return with_sign(bits, static_cast<double>(room > 0 ? with_bits(bits, room) | 1 : 1) * kMantissaUnit);
  }
  const auto owned = static_cast<uint64_t>((pairs_ + sides - 1 - side) / sides);
  if (static_cast<uint64_t>(place.pair / sides) != draw(side, row, length_ + 1) % owned) return 0;
  const int64_t wide = with_bits(bits, wide_bits) | 1;
  const auto difference = static_cast<int64_t>(bits >> 1 & 7) | 1;
  return with_sign(bits, static_cast<double>(place.partner ? difference - wide : wide) * kMantissaUnit);
}

}  // namespace opgate
