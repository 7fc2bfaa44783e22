#include "harness/verify/node_by_node.hpp"

#include <algorithm>
#include <utility>

#include "ops/graph/evaluate_graph.hpp"

namespace opgate {

NodeValues::NodeValues(const Graph& graph, std::vector<Tensor> inputs)
    : graph_(graph), last_use_(last_uses(graph)) {
  for (size_t index = 0; index < inputs.size(); ++index)
    values_[graph.inputs()[index]] = std::move(inputs[index]);
}

std::vector<Tensor> NodeValues::take_inputs(size_t node) {
  std::vector<ValueId> ids;
  std::vector<Tensor> inputs;
  for (const std::optional<ValueId> id : graph_.nodes()[node].spec.inputs) {
    if (!id || std::ranges::count(ids, *id) > 0) continue;
    ids.push_back(*id);
    inputs.push_back(last_use_[*id] == node ? std::move(values_.extract(*id).mapped()) : values_.at(*id));
  }
  return inputs;
}

void NodeValues::store_outputs(size_t node, std::vector<Tensor> outputs) {
  for (size_t output = 0; output < outputs.size(); ++output)
    values_[graph_.nodes()[node].outputs[output]] = std::move(outputs[output]);
}

namespace {

/// A runtime that fuses nodes rounds otherwise than the nodes do alone. Its outputs must then lie within the
/// bounds that are carried from node to node.
void judge_fused(const Attempt& attempt, const Observation& planned, ResultBuilder& builder) {
  // The case has goldens and a tolerance, which the caller applies to the outputs.
  if (!attempt.expected.empty()) return builder.judge_behaviour(attempt, planned);
  std::vector<Expected> expected;
  try {
    expected = expect_through(attempt.graph, attempt.inputs, attempt.precisions());
  } catch (const NoCarriedBound& error) {
    throw Unsupported(std::string("the runtime fuses this graph, and ") + error.what());
  }
  Attempt whole = attempt;
  whole.expected = expected;
  builder.judge_run(whole, planned, "each node is right alone, but in the fused graph");
}

}  // namespace

void judge_node_by_node(const Attempt& attempt, const Observation& planned, ResultBuilder& builder) {
  const Graph graph = attempt.with_chosen_kernels();
  NodeValues values(graph, {attempt.inputs.begin(), attempt.inputs.end()});
  for (size_t index = 0; index < graph.nodes().size(); ++index) {
    const Node& node = graph.nodes()[index];
    const std::vector<Tensor> inputs = values.take_inputs(index);
    GuardedRunner runner(attempt.backend, graph.isolated(index));
    Attempt single{attempt.backend, runner, runner.graph(), inputs, attempt.poison};
    // A custom op has no reference, so only its memory accesses can be checked.
    const std::vector<Expected> expected = node.call.op->reference
                                               ? expect_through(single.graph, inputs, single.precisions())
                                               : std::vector<Expected>{};
    single.expected = expected;
    Observation seen = builder.run(single);
    builder.judge_run(single, seen, graph.describe(index));
    if (builder.failed()) return builder.blame(graph, index);
    values.store_outputs(index, std::move(seen.outputs));
  }

  std::vector<Tensor> outputs;
  outputs.reserve(graph.outputs().size());
  for (const ValueId id : graph.outputs()) outputs.push_back(values.at(id));
  if (planned.outputs != outputs &&
      std::ranges::any_of(attempt.runner.executable().nodes(), &NodeInfo::fused))
    return judge_fused(attempt, planned, builder);
  builder.judge_same(graph, planned.outputs, outputs, "between the whole graph and its nodes run one by one",
                     {DiagnosisKind::graph,
                      "each node is right when it runs alone, so check the memory that tensors share, "
                      "the barriers between nodes, and sizes left from before a resize"});
  builder.judge_behaviour(attempt, planned);
}

}  // namespace opgate
