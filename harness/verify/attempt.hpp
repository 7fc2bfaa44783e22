#pragma once

#include <span>
#include <vector>

#include "harness/verify/runner.hpp"

namespace opgate {

/// One graph with one set of inputs. It holds everything that is needed to repeat the run and to compute the
/// expected outputs.
struct Attempt {
  Backend& backend;
  GuardedRunner& runner;
  /// The graph that defines the right result. The runner runs this graph, or a fused kernel in its place.
  const Graph& graph;
  std::span<const Tensor> inputs;
  std::vector<Feed> feeds;
  Poison poison = Poison::nan;

  /// The precision that the kernel of each node of `graph` promises.
  std::vector<Precision> precisions() const {
    const std::vector<NodeInfo>& nodes = runner.executable().nodes();
    std::vector<Precision> promised(graph.nodes().size());
    for (size_t node = 0; node < promised.size(); ++node) {
      promised[node] = nodes[nodes.size() == promised.size() ? node : 0].contract.precision;
    }
    return promised;
  }

  Observation run() const { return runner.run(feeds, PoisonPlan::all(poison)); }
};

}  // namespace opgate
