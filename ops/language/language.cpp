#include "ops/graph/registry.hpp"
#include "ops/language/records.hpp"

namespace opgate {

std::vector<Op> language_ops() {
  using namespace language;
  std::vector<Op> ops;
  for (const auto& group : {rope_ops(), gated_ops(), {l2_norm_op()}, tiled_ops()})
    ops.insert(ops.end(), group.begin(), group.end());
  return ops;
}

}  // namespace opgate
