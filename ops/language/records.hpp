#pragma once

#include <vector>

#include "ops/graph/op.hpp"

namespace opgate::language {

constexpr const char* kFamily = "language";

std::vector<Op> rope_ops();
std::vector<Op> gated_ops();
std::vector<Op> tiled_ops();
Op l2_norm_op();

}  // namespace opgate::language
