#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "ops/matmul/product.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate::matmul {

/// The binding of the tensor that holds the matrices. `access` applies to scratch memory.
Binding binding_of(const Matrices& matrices, Access access);

// These functions build one dispatch of each shader. kernels.cpp chooses the shader and its tile sizes.

/// The tile of the output that a workgroup computes, the number of terms that it handles at a time, and the
/// block that one invocation or one subgroup computes.
struct Tiling {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t block_m = 0;
  int64_t block_n = 0;
  int64_t slices = 1;  ///< How many subgroups share a block. Each adds some of the terms.

  int64_t blocks() const { return m / block_m * (n / block_n) * slices; }
  /// The bytes of shared memory that coopmat.comp declares: enough for its terms and for its panels of sums.
  int64_t coopmat_memory(int64_t side) const {
    return std::max((m + n) * (k + 8) * 2, slices * m / block_m * side * (n + 8) * 4);
  }
  int64_t tiles(const Product& product) const {
    return numel(product.batch) * ceil_div(product.m, m) * ceil_div(product.n, n);
  }
};

Dispatch simple_dispatch(const std::string& kernel, const Product& product, std::array<int64_t, 2> workgroup);
Dispatch matvec_dispatch(const std::string& kernel, const Product& product, const DeviceTraits& device);
Dispatch tiled_dispatch(const std::string& kernel, const Product& product, const Tiling& tiling,
                        const DeviceTraits& device);
Dispatch coopmat_dispatch(const std::string& kernel, const Product& product, const Tiling& tiling, int side,
                          const DeviceTraits& device);

/// Returns a batch of 16- or 32-bit matrices whose rows do not overlap and consist of aligned runs of 16
/// bytes. That is `matrices` itself if it already has such rows. Otherwise this adds a dispatch to the plan,
/// which copies the matrices to new scratch memory and pads their rows with zeros.
Matrices with_aligned_rows(Plan& plan, const Matrices& matrices, const Shape& batch, int64_t rows,
                           int64_t length);

/// Adds a matvec of a few rows to the plan. The matvec reads all of b, so it also writes the copy that
/// `with_aligned_rows` would make, if that is needed and b is one matrix with dense rows. Returns the copy,
/// or else b.
Matrices append_matvec_aligning_b(Plan& plan, const std::string& kernel, const Product& product,
                                  const DeviceTraits& device);

}  // namespace opgate::matmul
