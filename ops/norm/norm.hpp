#pragma once

#include <vector>

#include "ops/graph/op.hpp"

namespace opgate::norm {

constexpr const char* kFamily = "norms";

/// softmax and log_softmax.
std::vector<Op> softmax_ops();
/// layer_norm, native_layer_norm, rms_norm and group_norm.
std::vector<Op> row_norm_ops();
Op batch_norm_op();

}  // namespace opgate::norm
