#pragma once

#include <cstdint>
#include <vector>

#include "ops/plan/kernel.hpp"

namespace opgate::matmul {

/// What multiplies the terms of a tiled product.
enum class Multiplier : uint8_t {
  scalars,   ///< Each invocation, in f32 or f64.
  matrices,  ///< Each subgroup, with KHR cooperative matrices of f16.
};

/// The number of terms that a shader loads at a time.
constexpr int64_t run_length(Multiplier multiplier) { return multiplier == Multiplier::matrices ? 8 : 4; }

/// The sizes of a batch of products of m by k and n by k matrices.
struct ProductSize {
  int64_t batches = 1;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
};

/// The tile of the output that a workgroup computes, the number of terms that it handles at a time, and the
/// block that one invocation or one subgroup computes.
struct Tiling {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t block_m = 0;
  int64_t block_n = 0;
  int64_t slices = 1;  ///< How many subgroups share a block. Each adds some of the terms.
  /// How many of a block's rows of matrices are multiplied only after the next terms are in shared memory.
  int64_t later = 0;

  int64_t blocks() const { return m / block_m * (n / block_n) * slices; }
  int64_t tiles(const ProductSize& size) const {
    return size.batches * ceil_div(size.m, m) * ceil_div(size.n, n);
  }
};

/// How a product is divided among workgroups.
struct Division {
  Multiplier multiplier = Multiplier::scalars;
  Tiling tiling;
  int64_t parts = 1;  ///< How many workgroups share each sum. With several, a second dispatch adds the parts.
  double microseconds = 0;  ///< An estimate, which serves only to compare divisions.
};

/// The smallest tiling for `Multiplier::scalars`. It fits every device, also in f64.
constexpr Tiling kSmallTiling{32, 32, 8, 4, 4};

/// The tilings that `divide_product` chooses from. The tuned value "tiling" is an index into them.
std::vector<Tiling> tilings_for(Multiplier multiplier);

/// The size S of the device's S by S by S cooperative matrix product of f16 into f32, or zero if it has none.
int matrix_side(const DeviceTraits& device);

/// Whether some tiling for `Multiplier::matrices` fits the device.
bool multiplies_matrices(const DeviceTraits& device);

/// The quickest division that fits the device, which must have the multiplier.
Division divide_product(const ProductSize& size, Multiplier multiplier, const DeviceTraits& device);

}  // namespace opgate::matmul
