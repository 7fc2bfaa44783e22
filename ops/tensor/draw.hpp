#pragma once

#include <cstdint>

#include "ops/tensor/random.hpp"
#include "ops/tensor/shape.hpp"

namespace opgate {

// Random sizes and shapes, for the functions that generate an op's examples.

/// A size from `min` to `max`. Most results are very small, or within 1 of a power of two.
int64_t draw_size(Random& random, int64_t min = 0, int64_t max = 300);

/// A shape whose sizes come from `draw_size`, with a few thousand elements at most.
Shape draw_shape(Random& random, int min_rank = 0, int max_rank = 5, int64_t min_size = 0);

/// A shape that broadcasts to `shape`, often `shape` itself.
Shape draw_broadcastable(Random& random, const Shape& shape);

/// A valid dim for a tensor of this rank. Half of the results are negative.
int64_t draw_dim(Random& random, size_t rank);

/// The shape of the indices that gather from, or scatter into, this shape along `dim`.
Shape draw_index_shape(Random& random, const Shape& shape, int64_t dim);

}  // namespace opgate
