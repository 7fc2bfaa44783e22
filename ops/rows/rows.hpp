#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "ops/tensor/view.hpp"

namespace opgate::reduce {

/// The row-major indices of one row's elements.
using Indices = std::span<const int64_t>;

/// Divides a shape into rows. A row consists of the elements whose coordinates differ only in the chosen
/// dims. The rows, and the elements of each row, are in row-major order.
class Rows {
 public:
  /// `dims` are non-negative and ascending. At rank 0 they are ignored.
  Rows(const Shape& shape, const std::vector<int64_t>& dims);

  /// Rows that are consecutive runs of the elements, whatever the shape.
  static Rows runs(int64_t count, int64_t length);

  int64_t count() const { return count_; }
  int64_t length() const { return length_; }
  /// Whether each row is a run of consecutive elements.
  bool consecutive() const;

  /// A view that visits a tensor of the same rank row by row.
  View view(const TensorDesc& desc) const;

  /// Visits every row, on several threads if there is much to do.
  void for_each(const std::function<void(int64_t row, Indices)>& visit) const;
  /// Visits every row on this thread.
  void for_each_serially(const std::function<void(int64_t row, Indices)>& visit) const;

 private:
  Rows() = default;

  void visit_range(int64_t begin, int64_t end, const std::function<void(int64_t, Indices)>& visit) const;

  std::vector<size_t> order_;  ///< The other dims, then the chosen dims. Empty if the rows are consecutive.
  Shape shape_;
  int64_t count_ = 1;
  int64_t length_ = 1;
};

}  // namespace opgate::reduce
