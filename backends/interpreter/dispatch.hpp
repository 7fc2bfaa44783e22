#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <utility>

#include "backends/interpreter/checks/inspector.hpp"
#include "backends/interpreter/checks/memory.hpp"
#include "backends/interpreter/code/program.hpp"
#include "backends/interpreter/devices.hpp"
#include "ops/plan/plan.hpp"

namespace opgate::interpreter {

/// One dispatch with all that it can reach. One Memory may be bound in several places.
struct Launch {
  std::shared_ptr<const Program>
      program;  ///< From `decode`, for this device's subgroup size and matrix layout.
  Behaviour device;
  std::array<uint32_t, 3> workgroups{1, 1, 1};
  std::map<std::pair<uint32_t, uint32_t>, Memory*>
      descriptors;  ///< By set and binding. A sampler needs none.
  Memory* push_constants = nullptr;
  std::map<uint64_t, Memory*>
      addresses;  ///< The buffers that have a device address, which must be below 2^63.
  Robustness robustness = Robustness::none;
  int64_t step_budget =
      std::numeric_limits<int64_t>::max();  ///< For all the steps that the inspector has counted.
};

/// Runs the dispatch, and adds its findings, steps and coverage to the inspector. An undefined value that it
/// stores is reported by a later `Inspector::check_output`. Throws OverBudget, EndlessLoop, or Error if the
/// shader uses a binding that is missing or of another kind.
void run_dispatch(const Launch& launch, Inspector& inspector);

}  // namespace opgate::interpreter
