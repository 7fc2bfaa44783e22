#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ops/graph/op.hpp"
#include "ops/matmul/product.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate::matmul {

/// The ops whose weights are integer codes with separate scales and zero points, as in ExecuTorch.
std::vector<Op> affine_ops();

namespace affine {

/// The weights of one of those ops. Weight (row, k) is `(code - zero_point) * scale`, with the scale and the
/// zero point of its row and of group `k / group_size`.
struct Weights {
  size_t codes = 0;  ///< The position of this input. The scales and the zero points follow it.
  int64_t rows = 0;
  int64_t length = 0;
  int64_t group_size = 1;
  bool groups_first = false;

  size_t scales() const { return codes + 1; }
  size_t zero_points() const { return codes + 2; }
  /// The bias of a product, or the indices of an embedding.
  size_t last() const { return codes + 3; }
  /// The scales or the zero points as a matrix with a row for each row of weights.
  Matrices by_group(const Call& call, size_t input) const;
};

/// The call's `group_size` must be set, as inference does.
Weights weights_of(const Call& call);

/// Whether the call quantises its input, with inputs 1 and 2 as its scale and zero point.
bool quantises_input(const Call& call);

/// The product of a call of either linear op. `b` describes the codes.
Product linear_product(const Call& call);

Reference linear_reference();
Reference embedding_reference();

/// `codes` is the position of the weights among the inputs.
std::vector<Kernel> linear_kernels(size_t codes);
std::vector<Kernel> embedding_kernels();

}  // namespace affine
}  // namespace opgate::matmul
