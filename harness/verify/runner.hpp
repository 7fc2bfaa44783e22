#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/backend.hpp"
#include "harness/cases/case.hpp"
#include "ops/numerics/expected.hpp"

namespace opgate {

/// Which poison each kind of memory gets before a run. Memory with no poison gets zeros.
struct PoisonPlan {
  std::optional<Poison> input_guards;
  std::optional<Poison> input_gaps;  ///< The gaps between strides, and unused texel lanes.
  std::optional<Poison> outputs;     ///< The outputs' elements, gaps and guards.
  /// What the outputs should be, if that is known. They then get no poison that would pass as a result.
  std::span<const Expected> expected;
  /// One input whose guards hold zeros, whatever `input_guards` says.
  std::optional<ValueId> input_with_zero_guards;

  static PoisonPlan all(Poison poison) { return {poison, poison, poison}; }
};

/// A write to memory that the kernel must not change.
struct StrayWrite {
  enum class Kind : uint8_t { guard, gap, lane, input };

  Kind kind = Kind::guard;
  std::string message;
};

/// What was read back after a run.
struct Observation {
  std::vector<Tensor> outputs;
  std::vector<StrayWrite> stray_writes;
};

/// Runs a prepared graph with memory checks. It places each tensor between guards, poisons all memory that
/// holds no input value, and after the run finds the memory that the kernels should not have changed.
class GuardedRunner {
 public:
  /// Throws the same errors as `Backend::prepare`.
  GuardedRunner(Backend& backend, Graph graph);

  const Graph& graph() const { return graph_; }
  Executable& executable() { return *executable_; }
  /// Whether some output reuses an input's memory. A second run then sees different inputs.
  bool works_in_place() const { return !aliases().empty(); }

  /// Whether some dispatch runs only when its inputs change, so that later runs depend on what it left.
  bool prepacks() const;

  void resize(Graph graph);
  /// Writes the inputs and poisons the outputs. A constant is written the first time only.
  void load(std::span<const Tensor> inputs, const PoisonPlan& poison_plan);
  /// Reads everything back, after the executable has run.
  Observation collect();
  /// `load`, one run, `collect`.
  Observation run(std::span<const Tensor> inputs, const PoisonPlan& poison_plan);
  /// Runs again without writing the inputs, as an application does, so prepacking is not repeated. The
  /// outputs are poisoned again if the plan has a poison for them. Not for a kernel that works in place.
  Observation run_again(const PoisonPlan& poison_plan);

  /// What an output's elements held before the run.
  Tensor before(size_t output) const;
  /// The time of the fastest run so far.
  std::optional<double> best_microseconds() const { return best_microseconds_; }

 private:
  /// Maps each in-place output to the input whose memory it uses.
  std::map<ValueId, ValueId> aliases() const;
  bool wants_zero_padding(ValueId input) const;
  bool promises_zero_padding(ValueId output) const;
  Bytes blank(ValueId id, std::optional<Poison> guards, std::optional<Poison> storage) const;
  void poison_outputs(const PoisonPlan& poison_plan);
  Observation execute();
  std::span<const std::byte> read_back(ValueId id);

  Graph graph_;
  std::unique_ptr<Executable> executable_;
  /// The bytes that were written to each input and output, guards included.
  std::map<ValueId, Bytes> written_;
  Bytes read_;
  std::optional<double> best_microseconds_;
};

}  // namespace opgate
