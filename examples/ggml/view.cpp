#include "view.hpp"

#include <functional>
#include <numeric>
#include <utility>

int64_t product_of(const Dims& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

Dims dense_strides(const Dims& shape) {
  Dims strides(shape.size(), 1);
  for (size_t dim = shape.size(); dim-- > 1;) strides[dim - 1] = strides[dim] * shape[dim];
  return strides;
}

View View::of(ggml_tensor* tensor, size_t rank) {
  View view{.base = tensor};
  const int64_t block = ggml_blck_size(tensor->type);
  for (int dim = GGML_MAX_DIMS; dim-- > 0;) {
    view.shape.push_back(tensor->ne[dim]);
    view.strides.push_back(static_cast<int64_t>(tensor->nb[dim] / ggml_type_size(tensor->type)) *
                           (dim == 0 ? 1 : block));
  }
  return view.with_rank(static_cast<int64_t>(rank));
}

int64_t View::size(int64_t dim) const {
  if (dim < 0) dim += rank();
  return dim < 0 ? 1 : shape[dim];
}

bool View::is_dense() const {
  return has_layout_of({.shape = shape, .strides = dense_strides(shape), .offset = offset});
}

bool View::has_layout_of(const View& other) const {
  if (shape != other.shape || offset != other.offset) return false;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] > 1 && strides[dim] != other.strides[dim]) return false;
  }
  return true;
}

View View::permuted(const Dims& order) const {
  View view = *this;
  for (size_t dim = 0; dim < order.size(); ++dim) {
    view.shape[dim] = shape[order[dim]];
    view.strides[dim] = strides[order[dim]];
  }
  return view;
}

View View::swapped(int64_t first, int64_t second) const {
  if (rank() == 0) return *this;
  Dims order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[(first + rank()) % rank()], order[(second + rank()) % rank()]);
  return permuted(order);
}

View View::sliced(int64_t dim, int64_t start, int64_t length, int64_t step) const {
  if (dim < 0) dim += rank();
  View view = *this;
  view.offset += start * strides[dim];
  view.shape[dim] = length;
  if (length > 1) view.strides[dim] *= step;
  return view;
}

View View::with_rank(int64_t rank) const {
  View view = *this;
  while (view.rank() < rank) {
    view.strides.insert(view.strides.begin(), view.rank() == 0 ? 1 : view.strides[0] * view.shape[0]);
    view.shape.insert(view.shape.begin(), 1);
  }
  while (view.rank() > rank) {
    require(view.shape[0] == 1, "tensors with so many dims for this op");
    view.shape.erase(view.shape.begin());
    view.strides.erase(view.strides.begin());
  }
  return view;
}

View View::reshaped(const Dims& new_shape) const {
  if (!is_dense() || product_of(new_shape) != count()) throw std::logic_error("a view was reshaped wrongly");
  return {base, new_shape, dense_strides(new_shape), offset};
}

View View::folded() const {
  View view = *this;
  for (int64_t dim = rank() - 1; dim > 0 && view.rank() > GGML_MAX_DIMS; --dim) {
    const int64_t inner = view.shape[dim];
    if (inner > 1 && view.shape[dim - 1] > 1 && view.strides[dim - 1] != view.strides[dim] * inner) continue;
    if (inner > 1) view.strides[dim - 1] = view.strides[dim];
    view.shape[dim - 1] *= inner;
    view.shape.erase(view.shape.begin() + dim);
    view.strides.erase(view.strides.begin() + dim);
  }
  return view.with_rank(GGML_MAX_DIMS);
}
