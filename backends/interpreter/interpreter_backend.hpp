#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "backends/backend.hpp"
#include "backends/inspection.hpp"
#include "backends/interpreter/devices.hpp"

namespace opgate::interpreter {

constexpr int64_t kNoBudget = std::numeric_limits<int64_t>::max();

struct Usage {
  int64_t steps = 0;
  std::map<std::string, ShaderCoverage> coverage;  ///< As in Inspection.
  /// The properties on which the shaders can depend. A device that differs in another property gives the same
  /// results for the same plans. Plans themselves can depend on the subgroup size and on the limits.
  std::set<Property> properties;
};

/// Runs plans on one simulated device, with no driver. Opening one costs nothing, and all of them share a
/// cache of decoded shaders.
///
/// Its executables have an `inspection()`. Their `run` throws OverBudget or EndlessLoop, and the inspection
/// then holds what was found until that point.
class InterpreterBackend : public Backend {
 public:
  virtual const SimulatedDevice& simulated() const = 0;

  /// The most steps that each later run may take, in executables that exist already too.
  virtual void set_step_budget(int64_t steps) = 0;

  /// What all its executables have run since the last call.
  virtual Usage take_usage() = 0;
};

std::unique_ptr<InterpreterBackend> make_interpreter_backend(const SimulatedDevice& device);

}  // namespace opgate::interpreter
