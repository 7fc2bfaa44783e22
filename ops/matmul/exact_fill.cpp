#include "ops/matmul/exact_fill.hpp"

#include <algorithm>
#include <cmath>

#include "ops/graph/exact.hpp"
#include "ops/matmul/exact_blocks.hpp"
#include "ops/matmul/product.hpp"
#include "ops/numerics/sum.hpp"
#include "support/os/parallel.hpp"

namespace opgate::matmul {
namespace {

/// If the scales need more bits than this, the sums have too few bits left to expose a narrow accumulator or
/// operand.
constexpr int kMostSpareBits = 7;

/// How many more bits a sum of integers needs once alpha and beta are applied.
int bits_for_scales(const Attrs& attrs, bool has_addend) {
  if (!attrs.has("alpha")) return 0;
  const double alpha = attrs.real("alpha");
  const double beta = has_addend ? attrs.real("beta") : alpha;
  if (alpha == 0 || !std::isfinite(alpha) || !std::isfinite(beta)) return kMostSpareBits + 1;
  const int lowest = lowest_bit(alpha);
  const int highest = std::ilogb(alpha) + (std::ilogb(alpha) == lowest ? 0 : 1);
  return highest - std::min(lowest, lowest_bit(beta));
}

bool has_blocks(const Matrices& factor) {
  return factor.desc.format().is_block() && !factor.desc.format().is_opaque();
}

}  // namespace

void fill_factor(Tensor& tensor, int64_t length, int64_t step,
                 const std::function<double(int64_t, int64_t)>& factor) {
  constexpr int64_t kPiece = 4096;
  step = std::max<int64_t>(step, 1);
  parallel_for(ceil_div(tensor.numel(), kPiece), kPiece * 8, [&](int64_t begin, int64_t end) {
    std::vector<double> values;
    for (int64_t first = begin * kPiece; first < end * kPiece; first += kPiece) {
      values.resize(std::min(kPiece, tensor.numel() - first));
      int64_t inner = first % step;
      int64_t k = first / step % length;
      int64_t outer = first / step / length;
      for (double& value : values) {
        value = factor(outer * step + inner, k);
        if (++inner < step) continue;
        inner = 0;
        if (++k < length) continue;
        k = 0;
        ++outer;
      }
      tensor.set_reals(first, values);
    }
  });
}

bool fill_product_exactly(const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs) {
  Product product =
      call.op->name == "mul_mat_id" ? expert_product(row_major(call)) : product_of(row_major(call));
  if (call.op->name == "mul_mat_id") product.c.reset();
  if (!is_float(product.accumulator)) return kind == ExactKind::small;
  const int spare_bits = bits_for_scales(call.attrs, product.c.has_value());
  const bool provable = spare_bits <= kMostSpareBits;
  const ExactFactors factors(kind, product.k, product.a.desc.dtype, product.b.desc.dtype, random,
                             provable ? spare_bits : 0);
  if (has_blocks(product.a) || has_blocks(product.b))
    return (provable || kind == ExactKind::small) &&
           fill_block_product(product, kind, random, inputs, provable ? spare_bits : 0);
  if (!factors.suits() || (!provable && kind != ExactKind::small)) return false;

  fill_factor(inputs[product.a.holder.index], product.k, product.a.column,
              [&](int64_t row, int64_t k) { return factors.left(row, k); });
  fill_factor(inputs[product.b.holder.index], product.k, product.b.column,
              [&](int64_t row, int64_t k) { return factors.right(row, k); });
  if (product.c && kind == ExactKind::mantissa) {
    // In a 16-bit output, adding a whole number would hide these small dot products.
    Tensor& c = inputs[product.c->holder.index];
    for (int64_t index = 0; index < c.numel(); ++index) c.set_real(index, c.real(index) * 0x1p-10);
  }
  return true;
}

}  // namespace opgate::matmul
