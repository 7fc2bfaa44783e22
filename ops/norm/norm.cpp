#include "ops/norm/norm.hpp"

#include "ops/graph/registry.hpp"

namespace opgate {

std::vector<Op> norm_ops() {
  std::vector<Op> ops = norm::softmax_ops();
  for (Op& op : norm::row_norm_ops()) ops.push_back(std::move(op));
  ops.push_back(norm::batch_norm_op());
  return ops;
}

}  // namespace opgate
