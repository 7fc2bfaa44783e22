#include "ops/matmul/exact_blocks.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "ops/matmul/exact_fill.hpp"
#include "ops/tensor/blocks.hpp"
#include "ops/tensor/float_format.hpp"

namespace opgate::matmul {
namespace {

/// The limit on the sum of the magnitudes of all parts, in units. f32 holds 2^24, so a small bias fits too.
constexpr int64_t kPartsBudget = 15 << 20;
constexpr int64_t kActivationBlock = 32;
/// A block has one activation of magnitude 127, and the others are at most 3.
constexpr int64_t kBlockCost = 127 + 3 * (kActivationBlock - 1);
/// Up to here a weight is exact in f16.
constexpr int64_t kLimitOfHalves = 2048;
/// From here the scales of sub-blocks use all their bits.
constexpr int64_t kLimitOfAllBits = 16384;
constexpr int64_t kWideNumbers = 4;

}  // namespace

ExactActivations::ExactActivations(ExactKind kind, int64_t length, DType dtype, int64_t least_limit,
                                   Random random, int spare_bits)
    : kind_(kind), length_(length), random_(random) {
  const int64_t budget = kPartsBudget >> spare_bits;
  if (kind == ExactKind::mantissa) {
    limit_ = std::max<int64_t>(least_limit, 16);
    const auto room =
        static_cast<int>(std::bit_width(static_cast<uint64_t>(budget / (kWideNumbers * limit_)))) - 1;
    wide_bits_ = std::clamp(room, 1, float_format(dtype).digits);
    return;
  }
  const int64_t blocks = std::max<int64_t>(ceil_div(length, kActivationBlock), 1);
  const int64_t wanted = kind == ExactKind::cancel ? std::max(least_limit, kLimitOfAllBits) : least_limit;
  const int64_t affordable = std::max<int64_t>(budget / (kBlockCost * wanted), 2);
  if (blocks > affordable) spacing_ = ceil_div(blocks, affordable - 1);
  const int64_t room = budget / (kBlockCost * std::min(blocks, affordable));
  doubles_ = room >= 2 * std::max<int64_t>(wanted, 256);
  limit_ = std::min(room / (doubles_ ? 2 : 1), kind == ExactKind::cancel ? kLimitOfAllBits : kLimitOfHalves);
  limit_ = std::max(limit_, least_limit);
}

uint64_t ExactActivations::draw(int64_t row, int64_t counter) const {
  return random_.at(static_cast<uint64_t>(row) << 34 ^ static_cast<uint64_t>(counter));
}

double ExactActivations::at(int64_t row, int64_t k) const {
  if (kind_ == ExactKind::mantissa) return wide_number(row, k);
  const int64_t block = k / kActivationBlock;
  const int64_t first = block * kActivationBlock;
  const int64_t size = std::min(kActivationBlock, length_ - first);
  const bool is_last = first + size == length_;
  if (!is_last && spacing_ > 1 && (block + draw(row, 3) % spacing_) % spacing_ != 0) return 0;
  const uint64_t bits = draw(row, 4 * k);
  const bool is_largest = static_cast<int64_t>(draw(row, 4 * block + 1) % size) == k - first;
  const double unit = doubles_ && (draw(row, 4 * (k / 256) + 2) & 1) != 0 ? 2 * kUnit : kUnit;
  return static_cast<double>(is_largest ? 127 : 1 + (bits >> 8) % 3) * ((bits & 1) != 0 ? -unit : unit);
}

// Each quarter of a row has one odd number with a full significand.
double ExactActivations::wide_number(int64_t row, int64_t k) const {
  const int64_t span = ceil_div(length_, kWideNumbers);
  const int64_t first = k / span * span;
  const uint64_t bits = draw(row, first);
  if (static_cast<int64_t>((bits >> 1 & 0xffffffff) % std::min(span, length_ - first)) != k - first) return 0;
  const auto size = static_cast<double>((bits | 1ULL << 63) >> (64 - wide_bits_) | 1);
  return size * ((bits & 1) != 0 ? -kUnit : kUnit);
}

bool fill_block_product(const Product& product, ExactKind kind, Random random, std::span<Tensor> inputs,
                        int spare_bits) {
  const auto fill_weights = [&](const Matrices& factor, int64_t limit, double unit) {
    inputs[factor.holder.index] =
        exact_blocks(factor.desc.format(), factor.desc.shape, random.fork(factor.holder.index), limit, unit);
  };
  if (product.a.desc.format().is_block() && product.b.desc.format().is_block()) {
    const double term = static_cast<double>(kPartsBudget >> spare_bits) / static_cast<double>(product.k + 1);
    const int64_t least =
        std::max(least_exact_limit(product.a.desc.format()), static_cast<int64_t>(std::sqrt(term)));
    fill_weights(product.a, least, ExactActivations::kUnit);
    fill_weights(product.b, static_cast<int64_t>(term) / std::max<int64_t>(least, 1), 1);
    return kind == ExactKind::small;
  }
  const bool weights_first = product.a.desc.format().is_block();
  const Matrices& w = weights_first ? product.a : product.b;
  const Matrices& x = weights_first ? product.b : product.a;
  const ExactActivations activations(kind, product.k, x.desc.dtype, least_exact_limit(w.desc.format()),
                                     random.fork("activations"), spare_bits);
  fill_weights(w, activations.weight_limit(), 1);
  fill_factor(inputs[x.holder.index], product.k, x.column,
              [&](int64_t row, int64_t k) { return activations.at(row, k); });
  return true;
}

void maybe_quantise(Random& random, TensorType& weight, TensorType& input) {
  if (weight.dtype != DType::f32 || !random.chance(0.3)) return;
  const std::vector<const ElementFormat*> formats = weight_formats();
  weight.block_format = formats[random.between(0, std::ssize(formats) - 1)];
  const int64_t block = weight.block_format->block_elements;
  weight.shape.back() = input.shape.back() = block * random.between(1, std::max<int64_t>(320 / block, 2));
}

}  // namespace opgate::matmul
