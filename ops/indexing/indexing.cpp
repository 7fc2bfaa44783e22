#include "ops/indexing/indexing.hpp"

#include <utility>

#include "ops/graph/registry.hpp"
#include "ops/movement/records.hpp"

namespace opgate {

Op indexing::family_op(std::string name, std::vector<Operand> inputs, std::vector<AttrSpec> attrs) {
  Op op = movement::movement_op(std::move(name), {}, std::move(attrs));
  op.family = "indexing";
  op.inputs = std::move(inputs);
  return op;
}

std::vector<Op> indexed_ops() {
  using namespace indexing;
  std::vector<Op> ops;
  for (const auto& group : {advanced_ops(), scatter_ops(), mask_ops(), {embedding_bag_op()}})
    ops.insert(ops.end(), group.begin(), group.end());
  return ops;
}

}  // namespace opgate
