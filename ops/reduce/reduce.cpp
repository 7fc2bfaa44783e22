#include "ops/reduce/reduce.hpp"
#include "ops/graph/registry.hpp"

namespace opgate {

std::vector<Op> reduce_ops() {
  std::vector<Op> ops;
  for (const auto& group : {reduce::accumulating_ops, reduce::extreme_ops, reduce::statistic_ops,
                            reduce::distance_ops, reduce::logical_ops, reduce::sorting_ops}) {
    for (Op& op : group()) ops.push_back(std::move(op));
  }
  return ops;
}

}  // namespace opgate
