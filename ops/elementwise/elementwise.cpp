#include <utility>

#include "ops/elementwise/formula.hpp"
#include "ops/graph/registry.hpp"

namespace opgate {

std::vector<Op> elementwise_ops() {
  using namespace elementwise;
  std::vector<Op> ops;
  const auto add = [&](std::vector<Row> rows, const char* family, const std::vector<Operand>& inputs) {
    for (Row& row : rows) ops.push_back(make_op(std::move(row), family, inputs));
  };
  add(unary_rows(), "unary", {{"self"}});
  add(activation_rows(), "activations", {{"self"}});
  add(arithmetic_rows(), "binary", {{"self"}, {"other"}});
  add(logic_rows(), "binary", {{"self"}, {"other"}});
  ops.push_back(cast_op());
  return ops;
}

}  // namespace opgate
