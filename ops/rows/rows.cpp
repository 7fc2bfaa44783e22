#include "ops/rows/rows.hpp"

#include <algorithm>
#include <numeric>

#include "support/os/parallel.hpp"

namespace opgate::reduce {

Rows::Rows(const Shape& shape, const std::vector<int64_t>& dims) : order_(shape.size()), shape_(shape) {
  const auto kept = [&](size_t dim) { return !std::ranges::binary_search(dims, static_cast<int64_t>(dim)); };
  std::iota(order_.begin(), order_.end(), size_t{0});
  std::stable_partition(order_.begin(), order_.end(), kept);
  for (const size_t dim : order_) (kept(dim) ? count_ : length_) *= shape[dim];
  if (std::ranges::is_sorted(order_)) order_.clear();
}

Rows Rows::runs(int64_t count, int64_t length) {
  Rows rows;
  rows.count_ = count;
  rows.length_ = length;
  return rows;
}

bool Rows::consecutive() const { return order_.empty(); }

View Rows::view(const TensorDesc& desc) const {
  const View plain = View::of(desc);
  View permuted = plain;
  for (size_t dim = 0; dim < order_.size(); ++dim) {
    permuted.sizes[dim] = plain.sizes[order_[dim]];
    permuted.strides[dim] = plain.strides[order_[dim]];
  }
  return permuted;
}

void Rows::for_each(const std::function<void(int64_t, Indices)>& visit) const {
  parallel_for(count_, std::max<int64_t>(length_, 1),
               [&](int64_t begin, int64_t end) { visit_range(begin, end, visit); });
}

void Rows::for_each_serially(const std::function<void(int64_t, Indices)>& visit) const {
  visit_range(0, count_, visit);
}

void Rows::visit_range(int64_t begin, int64_t end, const std::function<void(int64_t, Indices)>& visit) const {
  if (begin == end) return;
  std::vector<int64_t> indices(static_cast<size_t>(length_));
  if (consecutive() || length_ == 0) {
    for (int64_t row = begin; row < end; ++row) {
      std::iota(indices.begin(), indices.end(), row * length_);
      visit(row, indices);
    }
    return;
  }
  const View dense = view(TensorDesc{.shape = shape_});
  // All rows have the same offsets from their first element, so compute the offsets once.
  std::vector<int64_t> pattern(indices.size());
  Walker walker(dense.sizes, dense.strides);
  for (int64_t& offset : pattern) {
    offset = walker.address();
    walker.next();
  }
  for (int64_t row = begin; row < end; ++row) {
    const std::vector<int64_t> first = unravel(row * length_, dense.sizes);
    const int64_t start = std::inner_product(first.begin(), first.end(), dense.strides.begin(), int64_t{0});
    std::ranges::transform(pattern, indices.begin(), [&](int64_t offset) { return start + offset; });
    visit(row, indices);
  }
}

}  // namespace opgate::reduce
