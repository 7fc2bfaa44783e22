#pragma once

#include "ops/graph/op.hpp"

namespace opgate::matmul {

/// `mul_mat_id`, the product of a mixture of experts.
Op expert_op();

}  // namespace opgate::matmul
