#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "reports/results/finding.hpp"

namespace opgate {

/// Some elements of one output of a graph.
struct ReachedElements {
  size_t output = 0;              ///< An index into Graph::outputs().
  std::vector<int64_t> elements;  ///< Row-major indices, ascending. Gaps and unused texel lanes have none.
};

struct TracedFinding {
  Finding finding;
  /// For a value that is reported because it ended in an output: where it ended. The finding does not count
  /// if all these elements are unconstrained. Empty for the other findings, which always count.
  std::vector<ReachedElements> reached;
};

/// One basic block of a SPIR-V module.
struct BasicBlock {
  uint32_t label = 0;                ///< Its id in the module.
  std::vector<uint32_t> successors;  ///< Labels.
  /// File and line, without repeats. The last is the line of the block's exit.
  std::vector<std::pair<std::string, int64_t>> lines;
  std::vector<double> constants;  ///< The values of the 32-bit constants that it uses.
};

/// What ran of one module. Labels do not depend on the specialization or on the device.
struct ShaderCoverage {
  /// The blocks of the entry point and of the functions that it calls, except those behind `if (false)`.
  std::shared_ptr<const std::vector<BasicBlock>> blocks;
  std::set<uint32_t> ran;                            ///< Labels.
  std::set<std::pair<uint32_t, uint32_t>> branches;  ///< The conditional edges that were taken, by label.
};

/// What a backend that watches shaders saw during one run.
struct Inspection {
  /// One for each kind and set of places, in the order in which they were found.
  std::vector<TracedFinding> findings;
  /// A step is one instruction in one invocation. An instruction counts for at least 16 invocations, so
  /// that steps are roughly proportional to time.
  int64_t steps = 0;
  /// A key stands for one source with its settings, and the code that it compiles to. A SourceEdit that does
  /// not change the code does not change the key.
  std::map<std::string, ShaderCoverage> coverage;
};

/// A run was stopped because it used up the steps that its caller allowed. This says nothing of the shader.
class OverBudget : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A workgroup ran for far more steps than the size of its tensors can explain. `what()` names the loop's
/// line.
class EndlessLoop : public std::runtime_error {
 public:
  EndlessLoop(const std::string& message, SourcePlace place)
      : std::runtime_error(message), place_(std::move(place)) {}

  const SourcePlace& place() const { return place_; }

 private:
  SourcePlace place_;
};

}  // namespace opgate
