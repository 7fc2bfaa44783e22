#pragma once

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "harness/verify/runner.hpp"
#include "reports/results/results.hpp"

namespace opgate {

/// One graph with one set of inputs. It holds everything that is needed to repeat the run and to compute the
/// expected outputs.
struct Attempt {
  Backend& backend;
  GuardedRunner& runner;
  const Graph& graph;
  std::span<const Tensor> inputs;
  Poison poison = Poison::nan;
  /// What the outputs should be. Empty for a graph that is judged only node by node.
  std::span<const Expected> expected;

  /// The precision that the kernel of each node of `graph` promises.
  std::vector<Precision> precisions() const {
    std::vector<Precision> promised;
    for (const NodeInfo& node : runner.executable().nodes()) promised.push_back(node.contract.precision);
    return promised;
  }

  /// The graph, with each node fixed to the kernel that the backend chose for it.
  Graph with_chosen_kernels() const {
    Graph fixed = graph;
    for (size_t node = 0; node < graph.nodes().size(); ++node) {
      KernelChoice kernel = graph.nodes()[node].spec.kernel;
      if (!kernel.user) kernel.name = runner.executable().nodes()[node].variant;
      fixed.set_kernel(node, std::move(kernel));
    }
    return fixed;
  }

  PoisonPlan poison_plan() const { return {poison, poison, poison, expected}; }
  Observation run() const { return completed(runner.run(inputs, poison_plan())); }
  /// Runs again on the inputs that the device still holds, unless the kernel has overwritten them.
  Observation run_again(bool poisons_outputs) const {
    return runner.works_in_place()
               ? run()
               : completed(runner.run_again(poisons_outputs ? poison_plan() : PoisonPlan{}));
  }
  /// Prepares the graph again and runs it. The attempt's own runner keeps the first poison around its
  /// constants.
  Observation run_with(const PoisonPlan& plan) const {
    return completed(GuardedRunner(backend, graph).run(inputs, plan));
  }

  /// Whether the kernel says that it does not compute this output.
  bool omits(size_t output) const {
    const std::vector<NodeInfo>& nodes = runner.executable().nodes();
    return nodes.size() == 1 && nodes.front().contract.omitted.contains(output);
  }
  /// Puts the reference's values in the omitted outputs, since the check of another output may read them.
  Observation completed(Observation seen) const {
    for (size_t output = 0; output < expected.size(); ++output) {
      if (omits(output)) seen.outputs[output] = expected[output].rounded();
    }
    return seen;
  }
};

/// Adds a diagnosis to the result of a failed run. The result already has its status and message, and may
/// have a first diagnosis. A diagnosis runs a faulty kernel again, which may crash or hang the process.
using Diagnoser = std::function<void(const Attempt&, const Observation&, Result&)>;

}  // namespace opgate
