#include "harness/verify/diagnose/simulate.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "backends/interpreter/interpreter_backend.hpp"
#include "harness/verify/diagnose/device_verdicts.hpp"
#include "harness/verify/findings.hpp"
#include "harness/verify/judge.hpp"

namespace opgate::diagnosis {
namespace {

// Steps are counted, and not seconds, so that a diagnosis does not depend on the machine's load.

/// Most bugs show in the first workgroups, so a short run is tried first.
constexpr int64_t kQuickSteps = 2'000'000;
constexpr int64_t kMostSteps = 100'000'000;
/// Only a case that takes at most this many steps is run at every subgroup size.
constexpr int64_t kMostStepsForEachSize = 20'000'000;
/// The interpreter tracks every byte, which costs time and memory before the first step.
constexpr int64_t kMostSimulatedElements = 1 << 22;

struct Simulation {
  std::vector<Finding> findings;
  std::optional<bool> is_right;  ///< Empty if the run did not finish.
  bool over_budget = false;
  interpreter::Usage usage;
};

interpreter::SimulatedDevice device_with(uint32_t lanes) {
  return interpreter::with_subgroup_size(interpreter::find_device(""), lanes);
}

Simulation simulate(const Attempt& attempt, uint32_t lanes, int64_t steps) {
  interpreter::SimulatedDevice device = device_with(lanes);
  // The real device has accepted the size that the shader requires, if it requires one.
  device.behaviour.other_subgroup_sizes = true;
  const std::unique_ptr<interpreter::InterpreterBackend> backend =
      interpreter::make_interpreter_backend(device);
  backend->set_step_budget(steps);
  Simulation simulation;
  std::optional<GuardedRunner> runner;
  try {
    runner.emplace(*backend, attempt.with_chosen_kernels());
  } catch (const std::runtime_error&) {
    return simulation;
  }
  const Attempt simulated{*backend,       *runner,        runner->graph(),
                          attempt.inputs, attempt.poison, attempt.expected};
  try {
    simulation.is_right = all_pass(attempt.expected, simulated.run().outputs);
  } catch (const OverBudget&) {
    simulation.over_budget = true;
  } catch (const std::runtime_error&) {
    // What was found before the run stopped still counts.
    simulation.is_right.reset();
  }
  simulation.findings = findings_of(simulated);
  simulation.usage = backend->take_usage();
  return simulation;
}

std::optional<Diagnosis> depends_on_subgroup_size(const Attempt& attempt, uint32_t real_lanes) {
  std::vector<DeviceVerdict> verdicts{{device_with(real_lanes), false}};
  for (uint32_t lanes = 4; lanes <= 128; lanes *= 2) {
    if (lanes == real_lanes) continue;
    if (const std::optional<bool> is_right = simulate(attempt, lanes, kMostSteps).is_right)
      verdicts.push_back({device_with(lanes), *is_right});
  }
  return explain_by_property(verdicts, interpreter::Property::subgroup_size);
}

}  // namespace

void diagnose_on_interpreter(const Attempt& attempt, Result& result) {
  const std::optional<uint32_t> real_lanes = attempt.backend.subgroup_size();
  const auto is_too_large = [](const Value& value) { return value.desc.numel() > kMostSimulatedElements; };
  if (!real_lanes || std::ranges::any_of(attempt.graph.values(), is_too_large)) return;
  const uint32_t lanes = std::clamp(*real_lanes, 4U, 128U);

  Simulation simulation = simulate(attempt, lanes, kQuickSteps);
  if (simulation.over_budget && std::ranges::none_of(simulation.findings, may_change_results))
    simulation = simulate(attempt, lanes, kMostSteps);
  add_findings(std::move(simulation.findings), result);
  if (result.diagnosis) return;
  if (simulation.is_right == false && simulation.usage.steps <= kMostStepsForEachSize &&
      simulation.usage.properties.contains(interpreter::Property::subgroup_size)) {
    result.diagnosis = depends_on_subgroup_size(attempt, lanes);
  }
}

}  // namespace opgate::diagnosis
