#pragma once

#include <cstdint>
#include <optional>

#include "ops/matmul/product.hpp"

namespace opgate::attention {

/// The inputs of the attention ops, in order.
enum Slot : uint8_t { query, key, value, mask, sinks };

/// An operand's matrix for each head. Heads are numbered in row-major order over the output's batch dims.
struct Heads {
  matmul::Matrices matrices;
  /// The output's batch dims. A dim is split in two if the operand has fewer matrices along it, but several.
  /// One of the two parts then has a stride of zero.
  Shape batch;

  size_t input() const { return matrices.holder.index; }
  matmul::Slab slab(int64_t head, int64_t rows, int64_t columns) const {
    return matrices.slab(batch, head, rows, columns);
  }
  /// How many consecutive heads share a matrix.
  int64_t group() const;
};

/// What turns scores into logits, in attention and in masked_softmax.
struct Scoring {
  Shape batch;  ///< The output's batch dims. There is at least one, and the last counts the heads.
  int64_t queries = 0;
  int64_t keys = 0;
  double scale = 1;
  double softcap = 0;   ///< Zero for none.
  double max_bias = 0;  ///< Zero for no ALiBi.
  /// The first query sees this many keys, and each later query sees one more. It is `keys` unless the call is
  /// causal.
  int64_t first_end = 0;
  std::optional<Heads> mask;
  std::optional<Heads> sinks;  ///< Matrices of one element.
  Heads y;

  /// How many keys a query sees, before the mask.
  int64_t end_for(int64_t row) const { return std::min(keys, first_end + row); }
};

/// The sizes and strides of one call of an attention op.
struct Geometry : Scoring {
  int64_t depth = 0;  ///< The length of a query and of a key.
  int64_t width = 0;  ///< The length of a value.
  Heads q;
  Heads k;
  Heads v;
};

/// Whether the op's operands have their tokens before their heads, as ExecuTorch's have.
bool has_tokens_first(const Call& call);

Geometry geometry_of(const Call& call);

/// The sizes and strides of one call of masked_softmax.
struct SoftmaxGeometry : Scoring {
  Heads x;
};

SoftmaxGeometry softmax_geometry_of(const Call& call);

}  // namespace opgate::attention
