#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "ops/matmul/product.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate::matmul {

// One dispatch of each shader. The choice among them, and of their sizes, is kernels.cpp's.

/// A workgroup's share of the output, the terms that it takes at a time, and the share of one invocation or
/// one subgroup.
struct Tiling {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t block_m = 0;
  int64_t block_n = 0;
  int64_t slices = 1;  ///< The subgroups that share a block, each with some of the terms.

  int64_t blocks() const { return m / block_m * (n / block_n) * slices; }
  /// What coopmat.comp declares, in bytes: the more of its staged terms and its panels of sums.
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

/// Gives a batch of 16- or 32-bit matrices whose rows lie apart, in whole aligned runs of 16 bytes:
/// `matrices` itself if it can, or else a copy in new scratch memory, its rows padded with zeros, made by a
/// dispatch that it adds to the plan.
Matrices with_aligned_rows(Plan& plan, const Matrices& matrices, const Shape& batch, int64_t rows,
                           int64_t length);

/// Adds a matvec of a few rows to the plan. As that reads all of b, it also makes with_aligned_rows's copy
/// where one is needed and b is one matrix with dense rows. Gives the copy, or else b.
Matrices append_matvec_aligning_b(Plan& plan, const std::string& kernel, const Product& product,
                                  const DeviceTraits& device);

}  // namespace opgate::matmul
