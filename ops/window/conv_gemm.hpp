#pragma once

#include "ops/matmul/tilings.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate::window {

/// A convolution as an implicit matrix product: `conv_coopmat` on matrices, and `conv_gemm` on scalars.
Kernel gemm_convolution_kernel(matmul::Multiplier multiplier);

}  // namespace opgate::window
