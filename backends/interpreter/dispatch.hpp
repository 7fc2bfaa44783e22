#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "backends/interpreter/checks/inspector.hpp"
#include "backends/interpreter/checks/memory.hpp"
#include "backends/interpreter/code/program.hpp"
#include "backends/interpreter/devices.hpp"
#include "ops/plan/plan.hpp"

namespace opgate::interpreter {

/// The part of a memory that a descriptor or a device address gives access to. Windows may overlap.
struct Window {
  static constexpr size_t kToTheEnd = std::numeric_limits<size_t>::max();

  Memory* memory = nullptr;  ///< Null for a buffer with an address whose contents are unknown.
  Robustness robustness = Robustness::none;
  size_t offset = 0;  ///< Zero for an image.
  size_t size = kToTheEnd;
  std::string name;  ///< If empty, the memory's.
};

/// The shader accessed a window that has no memory. `what()` is the window's name.
class UnknownContents : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One dispatch with all that it can reach.
struct Launch {
  /// From `decode`, for this device's subgroup size and matrix layout.
  std::shared_ptr<const Program> program;
  Behaviour device;
  std::array<uint32_t, 3> workgroups{1, 1, 1};
  /// The ids of the workgroups to run, in order. If it is empty, the whole grid runs.
  std::vector<std::array<uint32_t, 3>> chosen;
  /// By set, binding and array element. A sampler needs none.
  std::map<std::array<uint32_t, 3>, Window> descriptors;
  Memory* push_constants = nullptr;
  /// The buffers that have a device address. They must not overlap.
  std::map<uint64_t, Window> addresses;
  /// For all the steps that the inspector has counted.
  int64_t step_budget = std::numeric_limits<int64_t>::max();
};

/// Runs the dispatch, and adds its findings, steps and coverage to the inspector. An undefined value that it
/// stores is reported by a later `Inspector::check_output`. Throws OverBudget, EndlessLoop, UnknownContents,
/// or Error if the shader uses a binding that is missing or of another kind.
void run_dispatch(const Launch& launch, Inspector& inspector);

}  // namespace opgate::interpreter
