#include "ops/attention/fills.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/graph/exact.hpp"
#include "ops/matmul/exact_fill.hpp"
#include "ops/tensor/blocks.hpp"
#include "ops/tensor/storage.hpp"

namespace opgate::attention {
namespace {

constexpr double kMaskedOut = -std::numeric_limits<double>::infinity();
/// A sparse query has this many elements that are not zero.
constexpr int64_t kSparseTerms = 4;

/// The slot of the cache that row `row` of the keys or values is, if rows are counted over all the other
/// dims.
int64_t slot_of_row(const Call& call, Slot operand, int64_t row) {
  const TensorDesc& desc = call.in(operand);
  return has_tokens_first(call) ? row / desc.size(-2) % desc.size(-3) : row % desc.size(-2);
}

/// Gives each key a positive value in one column, or in a few if there are more columns than keys.
void fill_one_column(const Call& call, const Geometry& g, bool full_significands, Random random,
                     Tensor& values) {
  const ElementFormat& format = call.in(value).format();
  if (format.is_block() && !format.encodes()) return;
  const int64_t period = std::min(g.keys, g.width);
  const int64_t heads = has_tokens_first(call) ? call.in(value).size(-2) : 1;
  matmul::fill_factor(values, g.width, 1, [&](int64_t row, int64_t column) {
    const uint64_t bits = random.at(row * g.width + column);
    const double fraction = full_significands ? std::ldexp(static_cast<double>(bits >> 11), -53) : 0;
    return (row / heads + row % heads - column) % period == 0 ? static_cast<double>(1 + bits % 7) + fraction
                                                              : 0;
  });
}

bool fill_exact_factors(const Call& call, const Geometry& g, ExactKind kind, Random random,
                        std::span<Tensor> inputs) {
  // The bound of a score grows with its terms, so the partial sums go only just past the integers that f16
  // holds exactly.
  const bool wide = call.in(query).dtype == DType::f64 || call.in(key).dtype == DType::f64;
  const ExactFactors factors(kind, g.depth, call.in(query).dtype, call.in(key).dtype, random, wide ? 20 : 9);
  if (!factors.suits()) return false;

  // A power-of-two scale brings the scores to about 1, so that every key gets some weight.
  const double spread = std::abs(g.scale) * std::sqrt(static_cast<double>(std::min<int64_t>(g.depth, 32)));
  const double shrink = std::isnormal(spread) ? std::ldexp(0.125, std::clamp(-std::ilogb(spread), -4, 4)) : 1;
  matmul::fill_factor(inputs[query], g.depth, 1,
                      [&](int64_t row, int64_t k) { return factors.left(row, k) * shrink; });
  matmul::fill_factor(inputs[key], g.depth, 1, [&](int64_t row, int64_t k) { return factors.right(row, k); });
  return true;
}

/// Each query gets a few elements of one magnitude, which every narrower format holds. That magnitude brings
/// the scores to about 1.
void fill_sparse_queries(const Call& call, const Geometry& g, Random random, std::span<Tensor> inputs) {
  const ElementFormat& format = call.in(key).format();
  if (format.scheme != nullptr)
    inputs[key] = exact_blocks(format, inputs[key].shape(), random.fork("key"), 256, 0x1p-6);
  const int64_t sample = std::min<int64_t>(inputs[key].numel(), 4096);
  double squares = 0;
  for (int64_t index = 0; index < sample; ++index) squares += std::pow(inputs[key].real(index), 2);
  const double spread = std::abs(g.scale) * std::sqrt(squares / static_cast<double>(sample) * kSparseTerms);
  const double size =
      std::isnormal(spread) ? std::ldexp(1, std::clamp(-std::ilogb(spread * 1.25), -8, 8)) : 1;
  const int64_t stretch = ceil_div(g.depth, kSparseTerms);
  matmul::fill_factor(inputs[query], g.depth, 1, [&](int64_t row, int64_t k) {
    // The first query has the last element, which a kernel is most likely to drop.
    const int64_t from_end = g.depth - 1 - k;
    const uint64_t bits = random.fork(row).at(from_end / stretch);
    const auto chosen = static_cast<int64_t>(row == 0 && from_end < stretch ? 0 : bits / 2 % stretch);
    return from_end % stretch != chosen ? 0 : bits % 2 == 0 ? size : -size;
  });
}

/// Whether the filled mask hides a key from every query. It hides single keys, and runs that cover whole
/// tiles. The first and the last key stay.
bool is_unused(int64_t j, int64_t keys, Random random) {
  if (j == 0 || j + 1 == keys) return false;
  return random.fork("runs").at(j / 128) % 4 == 0 || random.fork("keys").at(j) % 8 == 0;
}

/// Some rows see nothing in their first tiles, so a running maximum must start without a key.
void fill_mask_and_sinks(const Scoring& s, Random random, std::span<Tensor> inputs) {
  if (s.mask) {
    Tensor& mask = inputs[s.mask->input()];
    const int64_t length = s.mask->matrices.desc.size(-1);
    const bool flags = mask.dtype() == DType::boolean;
    for (int64_t index = 0; index < mask.numel(); ++index) {
      const int64_t j = index % length;
      const uint64_t bits = random.fork("mask").at(index);
      const bool late = random.fork("rows").at(index / length) % 4 == 0 && j < length / 2;
      const bool hidden = j + 1 < length && (is_unused(j, length, random) || late || bits % 8 == 0);
      mask.set_real(index, flags    ? (hidden ? 0 : 1)
                           : hidden ? kMaskedOut
                                    : static_cast<double>(bits / 8 % 9) / 4 - 1);
    }
  }
  if (!s.sinks) return;
  // The largest sinks take a good share of the weight, however many keys there are. Larger ones would make
  // the keys' weights subnormal in f16.
  Tensor& sinks = inputs[s.sinks->input()];
  const int largest = std::ilogb(static_cast<double>(s.keys + 1)) * 2 / 3;
  for (int64_t head = 0; head < sinks.numel(); ++head) {
    sinks.set_real(head, largest - static_cast<double>(head % 4) -
                             static_cast<double>(random.fork("sinks").at(head) % 4) / 4);
  }
}

/// Puts NaN and infinities in the rows for which `is_stale(row)` holds.
void spoil_rows(const ElementFormat& format, const std::function<bool(int64_t)>& is_stale, Tensor& tensor) {
  const int64_t length = tensor.shape().back();
  Bytes blocks;
  if (format.is_block()) {
    tensor = stored_as(format, std::move(tensor));
    blocks.assign(tensor.blocks().begin(), tensor.blocks().end());
  }
  for (int64_t row = 0; row * length < tensor.numel(); ++row) {
    if (!is_stale(row)) continue;
    if (format.is_block()) {
      std::fill_n(&blocks[row * format.bytes_for(length)], format.bytes_for(length), std::byte{0xff});
      continue;
    }
    for (int64_t k = 0; k < length; ++k)
      tensor.set_real(row * length + k, (row + k) % 3 == 0 ? -kMaskedOut : NAN);
  }
  if (format.is_block()) tensor = from_blocks(format, tensor.shape(), std::move(blocks));
}

}  // namespace

bool fill_dense_scores(const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs) {
  if (kind == ExactKind::mantissa) return false;
  const Geometry g = geometry_of(call);
  if (!call.in(key).format().is_block()) {
    if (!fill_exact_factors(call, g, kind, random, inputs)) return false;
  } else if (kind == ExactKind::small) {
    fill_sparse_queries(call, g, random, inputs);
  } else {
    return false;
  }
  fill_one_column(call, g, false, random, inputs[value]);
  return true;
}

bool fill_for_cache(const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs) {
  const Geometry g = geometry_of(call);
  if (call.out().numel() == 0 || g.keys == 0 || g.depth == 0) return false;
  random = random.fork(static_cast<uint64_t>(kind));
  fill_mask_and_sinks(g, random, inputs);
  if (kind == ExactKind::cancel) return fill_dense_scores(call, kind, random, inputs);
  fill_sparse_queries(call, g, random, inputs);
  fill_one_column(call, g, kind == ExactKind::mantissa, random, inputs[value]);
  if (kind == ExactKind::small) return true;

  const bool has_columns = g.mask && g.mask->matrices.desc.size(-1) == g.keys;
  for (const Slot operand : {key, value}) {
    const auto is_stale = [&](int64_t row) {
      const int64_t slot = slot_of_row(call, operand, row);
      return slot >= g.end_for(g.queries - 1) || (has_columns && is_unused(slot, g.keys, random));
    };
    const ElementFormat& format = call.in(operand).format();
    if (!format.is_foreign()) spoil_rows(format, is_stale, inputs[operand]);
  }
  return true;
}

bool fill_masked_logits(const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs) {
  if (kind == ExactKind::cancel || call.out().numel() == 0) return false;
  const SoftmaxGeometry g = softmax_geometry_of(call);
  fill_mask_and_sinks(g, random, inputs);
  if (kind == ExactKind::small) return true;
  // All but a few logits of a row are so low that their exponentials are zero, so the sum hardly rounds.
  const double low = std::abs(g.scale) < 0.01 ? 0 : -200 / g.scale;
  matmul::fill_factor(inputs[0], g.keys, 1, [&](int64_t row, int64_t j) {
    const uint64_t bits = random.fork(row).at(j);
    const bool kept = j == 0 || j + 1 == g.keys || bits / 7 % static_cast<uint64_t>(g.keys) < 16;
    return kept ? static_cast<double>(bits % 7) / 2 : low;
  });
  return true;
}

}  // namespace opgate::attention
