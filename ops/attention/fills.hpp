#pragma once

#include <span>

#include "ops/attention/geometry.hpp"
#include "ops/graph/op.hpp"

// A softmax always rounds, so these fills cannot make the bound zero. They make the effect of a bug large
// instead. docs/bounds/attention.md describes them.

namespace opgate::attention {

/// `Op::exact_fill` of scaled_dot_product_attention. The scores are exact dot products, and each key has a
/// positive value in only one column, so a lost key shows in that column.
bool fill_dense_scores(const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs);

/// `Op::exact_fill` of the ops for a cache. It also fills the mask and the sinks. `small` has sparse queries,
/// so that its bound is tight even for a kernel that keeps some stages in f16. `mantissa` puts NaN and
/// infinity in the slots that no query sees.
bool fill_for_cache(const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs);

/// `Op::exact_fill` of masked_softmax.
bool fill_masked_logits(const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs);

}  // namespace opgate::attention
