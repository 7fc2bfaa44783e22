#pragma once

#include <functional>
#include <span>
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

/// An attempt whose outputs were wrong, or that wrote where it must not.
struct FailedRun {
  const Attempt& attempt;
  const Observation& seen;
  std::span<const Expected> expected;
};

/// Adds a diagnosis to the result of a failed run. The result already has its status and message. A diagnosis
/// runs a faulty kernel again, which may crash or hang the process.
using Diagnoser = std::function<void(const FailedRun&, Result&)>;

}  // namespace opgate
