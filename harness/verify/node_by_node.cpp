#include "harness/verify/node_by_node.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "ops/graph/evaluate_graph.hpp"

namespace opgate {
namespace {

/// A node's inputs in the order that `Graph::isolated` gives them.
std::vector<ValueId> distinct_inputs(const Node& node) {
  std::vector<ValueId> ids;
  for (const std::optional<ValueId> input : node.spec.inputs) {
    if (input && std::ranges::count(ids, *input) == 0) ids.push_back(*input);
  }
  return ids;
}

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
  const std::vector<size_t> last_use = last_uses(graph);
  std::map<ValueId, Tensor> values;
  for (size_t index = 0; index < attempt.inputs.size(); ++index) {
    values[graph.inputs()[index]] = attempt.inputs[index];
  }

  for (size_t index = 0; index < graph.nodes().size(); ++index) {
    const Node& node = graph.nodes()[index];
    const std::vector<ValueId> ids = distinct_inputs(node);
    std::vector<Tensor> inputs(ids.size());
    for (size_t input = 0; input < ids.size(); ++input) {
      const ValueId id = ids[input];
      inputs[input] = last_use[id] == index ? std::move(values.extract(id).mapped()) : values.at(id);
    }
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
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      values[node.outputs[output]] = std::move(seen.outputs[output]);
    }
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
