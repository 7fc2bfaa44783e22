#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace opgate {

using Shape = std::vector<int64_t>;
/// One stride for each dim, counted in elements.
using Strides = std::vector<int64_t>;

constexpr int kMaxRank = 8;
/// The most elements that one tensor may have, gaps included. Kernels use 32-bit element addresses.
constexpr int64_t kMaxElements = (int64_t{1} << 31) - 1;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

int64_t numel(std::span<const int64_t> shape);

/// Throws Error for a negative size, or a rank or element count past the limits above.
void check_shape(const Shape& shape);

/// "[3, 4]"
std::string to_string(std::span<const int64_t> list);

Strides dense_strides(const Shape& shape);

/// The coordinates of the element at a row-major index.
std::vector<int64_t> unravel(int64_t index, const Shape& shape);

/// Makes a dim non-negative. As in PyTorch, rank 0 takes 0 and -1. Throws Error when out of range.
int64_t normalize_dim(int64_t dim, int64_t rank);

/// PyTorch's broadcasting. Throws Error, naming both shapes.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// The strides that read a tensor as if it had been broadcast to `target`.
Strides broadcast_strides(const Shape& shape, const Strides& strides, const Shape& target);

/// Visits the elements of a shape in row-major order, and tracks the address that the given strides assign to
/// the current element.
class Walker {
 public:
  Walker(Shape shape, Strides strides, int64_t offset = 0);

  int64_t address() const { return address_; }

  /// Moves from the first element to the one at a row-major index, which must exist.
  void start_at(int64_t index);

  void next() {
    for (size_t dim = shape_.size(); dim-- > 0;) {
      address_ += strides_[dim];
      if (++position_[dim] < shape_[dim]) return;
      address_ -= strides_[dim] * shape_[dim];
      position_[dim] = 0;
    }
  }

 private:
  Shape shape_;
  Strides strides_;
  std::vector<int64_t> position_;
  int64_t address_;
};

/// Visits the elements of `target`. Each address is the row-major index of the matching element in a tensor
/// of `shape` that is broadcast to `target`.
Walker broadcast_walker(const Shape& shape, const Shape& target);

}  // namespace opgate
