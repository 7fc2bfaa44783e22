#pragma once

#include <string>
#include <vector>

#include "ops/graph/op.hpp"

namespace opgate::attention {

/// An attention op with everything but its operands, attributes, inference and generator.
Op attention_op(std::string name);

/// Throws Error unless the keys are as long as the queries, and as many as the values. `slots` is the dim
/// that counts the keys.
void check_lengths(const Call& call, int64_t slots);

/// Throws Error unless the input's sizes divide those of the scores. Along the scores' last two dims, a size
/// must be the same or 1.
void check_cyclic_mask(const Call& call, size_t input, const Shape& scores);

/// Throws Error for a call whose `max_bias` or `softcap` is not valid, or whose sinks are not one for each
/// head. The mask is input `mask_input`, and the sinks follow it.
void check_logit_options(const Call& call, size_t mask_input, int64_t heads);

/// Adds a mask and sinks for scores of this shape to an example, and sets `max_bias` and `softcap`, each with
/// some chance.
void draw_logit_options(Random& random, DType dtype, const Shape& scores, Example& example);

/// flash_attention, custom_sdpa and sdpa_with_kv_cache.
std::vector<Op> cache_attention_ops();

Op masked_softmax_op();

}  // namespace opgate::attention
