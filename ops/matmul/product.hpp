#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "ops/graph/call.hpp"

namespace opgate::matmul {

/// Where a matrix is stored among a tensor's elements.
struct Slab {
  int64_t first = 0;
  int64_t rows = 0;
  int64_t length = 0;
  int64_t row_stride = 0;
  int64_t step = 1;  ///< The stride along a row.
  /// If it is not empty, it gives where each row starts, counted from `first`, in place of `row_stride`.
  std::span<const int64_t> starts;

  /// The block that starts at a row and a column. It is smaller than asked for if the matrix ends first.
  Slab block(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return {first + row * row_stride + column * step,
            std::min(height, rows - row),
            std::min(width, length - column),
            row_stride,
            step,
            starts.empty() ? starts : starts.subspan(row)};
  }
  int64_t index(int64_t row, int64_t k) const {
    return first + (starts.empty() ? row * row_stride : starts[row]) + k * step;
  }
};

/// Which tensor holds some matrices: an operand of the call, or a kernel's scratch memory.
struct Holder {
  enum class Kind : uint8_t { input, output, scratch };

  Kind kind = Kind::input;
  size_t index = 0;

  static Holder input(size_t index) { return {Kind::input, index}; }
  static Holder output() { return {Kind::output, 0}; }
  static Holder scratch(size_t index) { return {Kind::scratch, index}; }
};

/// A tensor seen as a batch of matrices. Strides are in elements, and zero along a broadcast dim.
struct Matrices {
  Holder holder;
  TensorDesc desc;
  Strides batch;
  int64_t row = 0;
  int64_t column = 0;
  bool padded = false;  ///< It is a copy made by the plan, with aligned rows that are padded with zeros.

  /// `desc` broadcast to `shape`, whose last two dims are the matrix's.
  static Matrices of(Holder holder, const TensorDesc& desc, const Shape& shape);

  Matrices transposed() const;
  /// The matrix at a row-major index in a batch of this shape.
  Slab slab(const Shape& shape, int64_t index, int64_t rows, int64_t columns) const;
  /// Whether the rows are dense, and each starts at a multiple of `run` elements in a buffer.
  bool has_aligned_rows(int64_t run) const;
};

/// The general form of every op of this family: `y = alpha * a * transpose(b) + beta * c` for each batch,
/// where a is m by k, b is n by k, and c and y are m by n.
struct Product {
  Shape batch;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  Matrices a;
  Matrices b;
  std::optional<Matrices> c;  ///< Also absent when beta is zero, because it is then not read.
  Matrices y;
  AttrValue alpha = int64_t{1};
  AttrValue beta = int64_t{1};
  DType accumulator = DType::f32;

  /// The same product with the roles of a and b, and so of m and n, exchanged.
  Product transposed() const;
  /// The part of the product that computes some rows of the output. The output must be a buffer.
  Product rows(int64_t first, int64_t count) const;
  /// The same product with its innermost batch dims made part of m, where the strides allow it.
  Product folded() const;
};

/// The dtype in which kernels sum data of this dtype.
constexpr DType accumulator_for(DType data) {
  return data == DType::f16 || data == DType::bf16 ? DType::f32 : data;
}

/// The product that a call of mm, bmm, matmul, linear, addmm, gemm or mul_mat means.
Product product_of(const Call& call);

/// A call of mul_mat_id, with a batch for each token and each of its experts. `b` is the weights of expert 0,
/// and `c` holds each batch's expert.
Product expert_product(const Call& call);

/// Whether a factor of such a call is summed along its last dim.
bool sums_along_last_dim(const Call& call, size_t input);

/// The call with every operand row-major, as references and fills see them.
Call row_major(Call call);

/// Whether broadcasting gives `target` itself.
bool broadcasts_to(const Shape& shape, const Shape& target);

}  // namespace opgate::matmul
