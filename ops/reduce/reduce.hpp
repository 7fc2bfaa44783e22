#pragma once

#include <vector>

#include "ops/graph/op.hpp"

namespace opgate::reduce {

/// sum, mean, prod and cumsum.
std::vector<Op> accumulating_ops();
/// amax, amin, argmax, argmin, max and min.
std::vector<Op> extreme_ops();
/// any and all.
std::vector<Op> logical_ops();
/// var and logsumexp.
std::vector<Op> statistic_ops();
/// cdist and pdist.
std::vector<Op> distance_ops();
/// sort and topk.
std::vector<Op> sorting_ops();

}  // namespace opgate::reduce
