#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "ops/matmul/product.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate::matmul::blocks {

/// A product whose `a` holds the activations, and whose `b` holds the weights.
struct Work {
  std::string kernel;
  Product product;
  const DeviceTraits& device;
  /// Set for `mul_mat_id`: the distance between two experts' weights. `product.c` then holds the indices.
  std::optional<int64_t> expert_step;
};

/// The tile that a workgroup of coopmat.comp computes, and the part of it that one subgroup computes.
struct MatrixTiling {
  int64_t tokens = 0;
  int64_t rows = 0;
  int64_t k = 0;
  int64_t own_tokens = 0;
  int64_t own_rows = 0;
  int64_t slices = 1;
  int64_t side = 16;  ///< Of the device's matrices.
};

/// Nothing if the device has no cooperative matrices that the kernel can use.
std::optional<MatrixTiling> choose_matrix_tiling(const Work& work);

// Each function below adds the dispatches of one shader, with those that prepare its activations.

void append_matvec(Plan& plan, const Work& work, bool integer_dot);
void append_tiled_dot(Plan& plan, const Work& work);
void append_coopmat(Plan& plan, const Work& work, const MatrixTiling& tiling);
/// Decodes the weights to f32 or f16, and runs a float kernel.
void append_decoded_product(Plan& plan, const Work& work, DType dtype);
void append_float_experts(Plan& plan, const Work& work);

}  // namespace opgate::matmul::blocks
