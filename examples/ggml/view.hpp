// Tensors of up to 8 dims, in opgate's order, over the memory of ggml's tensors of 4 dims.
#pragma once

#include <ggml.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

/// ggml has no way to compute this.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool condition, const char* what_ggml_lacks) {
  if (!condition) throw Refusal(std::string("ggml has no ") + what_ggml_lacks);
}

using Dims = std::vector<int64_t>;

int64_t product_of(const Dims& sizes);
Dims dense_strides(const Dims& shape);

/// Strides and the offset count elements. Changing a view adds nothing to the graph.
struct View {
  ggml_tensor* base = nullptr;
  Dims shape;
  Dims strides;
  int64_t offset = 0;

  /// All of a tensor, with as many dims as `rank`. The dims that this leaves out must have size 1.
  static View of(ggml_tensor* tensor, size_t rank = GGML_MAX_DIMS);

  ggml_type type() const { return base->type; }
  int64_t rank() const { return static_cast<int64_t>(shape.size()); }
  int64_t count() const { return product_of(shape); }
  /// A negative dim counts from the end. Before the first dim, the size is 1.
  int64_t size(int64_t dim) const;
  /// Row-major with no gaps, at any offset.
  bool is_dense() const;
  bool has_dense_rows() const { return size(-1) == 1 || strides.back() == 1; }
  /// Whether each element has the same address in both, whatever their bases are.
  bool has_layout_of(const View& other) const;

  View permuted(const Dims& order) const;
  View swapped(int64_t first, int64_t second) const;
  View sliced(int64_t dim, int64_t start, int64_t length, int64_t step = 1) const;
  /// With dims of size 1 added or removed at the front.
  View with_rank(int64_t rank) const;
  /// The view must be dense.
  View reshaped(const Dims& new_shape) const;
  /// With neighbouring dims joined where their strides allow, until there are at most 4.
  View folded() const;
};
