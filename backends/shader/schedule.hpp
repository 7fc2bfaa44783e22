#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <vector>

#include "backends/shader/planner.hpp"
#include "backends/shader/tensor_use.hpp"

namespace opgate::vulkan {

constexpr size_t kNoTensor = std::numeric_limits<size_t>::max();

/// A graph's plans, laid end to end over one list of tensors. It holds nothing of the device's.
struct Schedule {
  /// A value, with any that alias it, or one node's scratch.
  struct Tensor {
    TensorDesc desc;
    TensorUse use;
    Life life;
    bool fed = false;  ///< It has contents before a run, as an input or a constant has.

    /// Its memory may be another's until it is first read, so it is uploaded then.
    bool late() const { return fed && life.slot; }
  };

  struct Step {
    size_t node = 0;
    Dispatch dispatch;
    std::vector<size_t> tensors;  ///< For each binding, or kNoTensor.
    std::vector<size_t> uploads;  ///< Tensors that the host writes just before it.
    bool prepack = false;         ///< It runs apart from the rest, and only when what it reads has changed.
  };

  /// The tensors that a plan's bindings of each kind stand for.
  struct Operands {
    std::vector<size_t> inputs;
    std::vector<size_t> outputs;
  };

  /// Appends the plan's scratch tensors and its dispatches, and returns the new steps.
  std::span<Step> add_plan(size_t node, Plan plan, const Operands& operands);

  std::vector<Tensor> tensors;
  std::vector<size_t> tensor_of;  ///< By ValueId.
  std::vector<Step> steps;
  std::vector<NodeInfo> nodes;
  Robustness robustness = Robustness::none;
};

/// Lowers every node, staying with the variants in `previous` where they still can run. Throws Unsupported or
/// Error.
Schedule make_schedule(const Graph& graph, const Guards& guards, const DeviceTraits& device,
                       const std::vector<NodeInfo>& previous = {});

}  // namespace opgate::vulkan
