#pragma once

#include <cstdint>

#include "ops/tensor/random.hpp"
#include "ops/tensor/shape.hpp"

namespace opgate {

// Pieces for the ops' example generators.

/// A size from `min` to `max`: mostly tiny, or next to a power of two.
int64_t draw_size(Random& random, int64_t min = 0, int64_t max = 300);

/// A shape of such sizes, with a few thousand elements at most.
Shape draw_shape(Random& random, int min_rank = 0, int max_rank = 5, int64_t min_size = 0);

/// A shape that broadcasts to `shape`, often `shape` itself.
Shape draw_broadcastable(Random& random, const Shape& shape);

/// A dim of a tensor of this rank, as often negative as not.
int64_t draw_dim(Random& random, size_t rank);

}  // namespace opgate
