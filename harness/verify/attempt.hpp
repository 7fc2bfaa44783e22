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
  const Graph& graph;
  std::span<const Tensor> inputs;
  std::vector<Feed> feeds;
  Poison poison = Poison::nan;

  /// The precision that the kernel of each node of `graph` promises.
  std::vector<Precision> precisions() const {
    std::vector<Precision> promised;
    for (const NodeInfo& node : runner.executable().nodes()) promised.push_back(node.contract.precision);
    return promised;
  }

  Observation run() const { return runner.run(feeds, PoisonPlan::all(poison)); }
};

}  // namespace opgate
