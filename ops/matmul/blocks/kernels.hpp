#pragma once

#include <vector>

#include "ops/plan/kernel.hpp"

namespace opgate::matmul {

/// The kernels that multiply weights in a block format without decoding them first. They suit any op that
/// `product_of` knows and that has no scales, and they refuse a call without such weights.
std::vector<Kernel> block_kernels();

/// The kernels of `mul_mat_id`.
std::vector<Kernel> expert_kernels();

}  // namespace opgate::matmul
