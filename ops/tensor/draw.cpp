#include "ops/tensor/draw.hpp"

#include <algorithm>

namespace opgate {

int64_t draw_size(Random& random, int64_t min, int64_t max) {
  const double kind = random.unit();
  int64_t size = 0;
  if (kind < 0.03) {
    size = min;
  } else if (kind < 0.5) {
    size = random.between(1, 5);
  } else if (kind < 0.8) {
    size = int64_t{1} << random.between(2, 12);
    while (size > max && size > 1) size /= 4;
    size += random.between(-1, 1);
  } else {
    size = random.between(min, max);
  }
  return std::clamp(size, min, max);
}

Shape draw_shape(Random& random, int min_rank, int max_rank, int64_t min_size) {
  Shape shape(static_cast<size_t>(random.between(min_rank, max_rank)));
  // Each dim may use the element budget that the earlier dims left. The first dim is chosen at random, so
  // that the longest dim is not always the same one.
  int64_t budget = 4200;
  const uint64_t first = random.next() % kMaxRank;
  for (size_t turn = 0; turn < shape.size(); ++turn) {
    const int64_t size = draw_size(random, min_size, std::max(budget, min_size));
    shape[(first + turn) % shape.size()] = size;
    budget = std::max<int64_t>(budget / std::max<int64_t>(size, 1), 2);
  }
  return shape;
}

Shape draw_broadcastable(Random& random, const Shape& shape) {
  if (random.chance(0.4)) return shape;
  const int64_t dropped = random.chance(0.5) ? 0 : random.between(0, static_cast<int64_t>(shape.size()));
  Shape result(shape.begin() + dropped, shape.end());
  for (int64_t& size : result) {
    if (random.chance(0.4)) size = 1;
  }
  return result;
}

int64_t draw_dim(Random& random, size_t rank) {
  const int64_t dims = std::max<int64_t>(static_cast<int64_t>(rank), 1);
  return random.between(-dims, dims - 1);
}

Shape draw_index_shape(Random& random, const Shape& shape, int64_t dim) {
  Shape index = shape;
  for (int64_t& size : index) size = random.chance(0.7) ? size : random.between(1, size);
  if (!shape.empty()) {
    int64_t& size = index[normalize_dim(dim, std::ssize(shape))];
    size = draw_size(random, 0, 2 * size + 2);
  }
  return index;
}

}  // namespace opgate
