#pragma once

#include <map>
#include <vector>

#include "harness/verify/result_builder.hpp"

namespace opgate {

/// The values of a graph whose nodes run one by one, in order. It keeps only those that are still needed.
class NodeValues {
 public:
  NodeValues(const Graph& graph, std::vector<Tensor> inputs);

  /// The inputs of `graph.isolated(node)`.
  std::vector<Tensor> take_inputs(size_t node);
  void store_outputs(size_t node, std::vector<Tensor> outputs);
  const Tensor& at(ValueId id) const { return values_.at(id); }

 private:
  const Graph& graph_;
  std::vector<size_t> last_use_;
  std::map<ValueId, Tensor> values_;
};

/// Runs each node of the attempt's graph alone, with the kernel variant that was chosen for the whole graph.
/// Each node is judged on the inputs that the device computed for it, so errors do not add up. `planned` is
/// the result of running the whole graph at once, and its outputs must have the same bits.
void judge_node_by_node(const Attempt& attempt, const Observation& planned, ResultBuilder& builder);

}  // namespace opgate
