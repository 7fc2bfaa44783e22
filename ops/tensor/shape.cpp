#include "ops/tensor/shape.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "support/error.hpp"

namespace opgate {

int64_t numel(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

void check_shape(const Shape& shape) {
  if (shape.size() > kMaxRank) fail("rank {} exceeds the limit of {}", shape.size(), kMaxRank);
  // A size of 0 is counted as 1, so that the strides of an empty tensor cannot overflow either.
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) fail("the shape {} has a negative size", to_string(shape));
    if (size > kMaxElements / count) {
      fail("the shape {} exceeds the limit of {} elements", to_string(shape), kMaxElements);
    }
    count *= std::max<int64_t>(size, 1);
  }
}

std::string to_string(std::span<const int64_t> list) { return fmt::format("[{}]", fmt::join(list, ", ")); }

Strides dense_strides(const Shape& shape) {
  Strides strides(shape.size());
  int64_t stride = 1;
  for (size_t dim = shape.size(); dim-- > 0;) {
    strides[dim] = stride;
    stride *= std::max<int64_t>(shape[dim], 1);
  }
  return strides;
}

std::vector<int64_t> unravel(int64_t index, const Shape& shape) {
  std::vector<int64_t> position(shape.size());
  for (size_t dim = shape.size(); dim-- > 0;) {
    position[dim] = index % shape[dim];
    index /= shape[dim];
  }
  return position;
}

int64_t normalize_dim(int64_t dim, int64_t rank) {
  const int64_t dims = std::max<int64_t>(rank, 1);
  if (dim < -dims || dim >= dims) {
    fail("dim {} is out of range for rank {}: it must be from {} to {}", dim, rank, -dims, dims - 1);
  }
  return dim < 0 ? dim + dims : dim;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t dim = 0; dim < shorter.size(); ++dim) {
    int64_t& size = result[result.size() - shorter.size() + dim];
    if (size == 1) size = shorter[dim];
    if (shorter[dim] != 1 && shorter[dim] != size) {
      fail("the shapes {} and {} do not broadcast: sizes {} and {} differ, and neither is 1", to_string(a),
           to_string(b), size, shorter[dim]);
    }
  }
  return result;
}

Strides broadcast_strides(const Shape& shape, const Strides& strides, const Shape& target) {
  Strides result(target.size());
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] != 1) result[target.size() - shape.size() + dim] = strides[dim];
  }
  return result;
}

Walker::Walker(Shape shape, Strides strides, int64_t offset)
    : shape_(std::move(shape)), strides_(std::move(strides)), position_(shape_.size()), address_(offset) {}

void Walker::start_at(int64_t index) {
  for (size_t dim = shape_.size(); dim-- > 0; index /= shape_[dim]) {
    position_[dim] = index % shape_[dim];
    address_ += position_[dim] * strides_[dim];
  }
}

Walker broadcast_walker(const Shape& shape, const Shape& target) {
  return {target, broadcast_strides(shape, dense_strides(shape), target)};
}

}  // namespace opgate
