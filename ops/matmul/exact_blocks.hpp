#pragma once

#include <cstdint>
#include <span>

#include "ops/graph/op.hpp"
#include "ops/matmul/product.hpp"

namespace opgate::matmul {

/// Activations whose dot products with quantised weights are exact, however a kernel groups the weights'
/// parts. Except in `mantissa`, they are also exact in f16, bf16 and ggml's 8-bit blocks.
/// docs/bounds/quantised.md describes the three kinds.
class ExactActivations {
 public:
  /// Every activation is a multiple of this. It keeps the results within the range of f16.
  static constexpr double kUnit = 0x1p-8;

  /// `least_limit` is the least `weight_limit` with which the weights' format can use all its codes.
  ExactActivations(ExactKind kind, int64_t length, DType dtype, int64_t least_limit, Random random,
                   int spare_bits = 0);

  /// The parts of a weight must be integers whose magnitudes add up to at most this.
  int64_t weight_limit() const { return limit_; }
  double at(int64_t row, int64_t k) const;

 private:
  uint64_t draw(int64_t row, int64_t counter) const;
  double wide_number(int64_t row, int64_t k) const;

  ExactKind kind_;
  int64_t length_;
  Random random_;
  int64_t limit_ = 0;
  int64_t spacing_ = 1;   ///< One block in this many is not zero. The last one is never zero.
  bool doubles_ = false;  ///< Some runs of 256 are twice as large, so that their scales differ.
  int wide_bits_ = 0;
};

/// `Op::exact_fill` for a product in which a factor is in a block format.
bool fill_block_product(const Product& product, ExactKind kind, Random random, std::span<Tensor> inputs,
                        int spare_bits);

/// Sometimes gives f32 weights a block format, and makes the last dim of both tensors whole blocks.
void maybe_quantise(Random& random, TensorType& weight, TensorType& input);

}  // namespace opgate::matmul
