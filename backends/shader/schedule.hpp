#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <vector>

#include "backends/shader/planner.hpp"
#include "backends/shader/reflect.hpp"
#include "backends/shader/tensor_use.hpp"

namespace opgate::shader {

constexpr size_t kNoTensor = std::numeric_limits<size_t>::max();

/// The plans of a graph's nodes, joined into one list of dispatches over one list of tensors. It holds no
/// device objects.
struct Schedule {
  /// A value together with the values that alias it, or a scratch tensor of one node.
  struct Tensor {
    TensorDesc desc;
    TensorUse use;
    Lifetime life;
    bool fed = false;  ///< It has contents before a run, as an input or a constant has.

    /// Another tensor may use its memory earlier, so it is uploaded just before it is first read.
    bool late() const { return fed && life.slot; }
  };

  struct Step {
    size_t node = 0;
    Dispatch dispatch;
    std::vector<size_t> tensors;  ///< For each binding, or kNoTensor.
    std::vector<size_t> uploads;  ///< Tensors that the host writes just before it.
    bool prepack = false;         ///< It runs before the other steps, and only when its inputs have changed.
  };

  /// The tensors that a plan's input and output bindings refer to.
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

/// Adds to a node's promise what follows from one of its shaders. A backend calls it for each step.
void note_precision(NodeInfo& node, const ShaderInterface& shader);

/// Plans every node. A node keeps its variant from `previous` if that can still run it. Throws Unsupported or
/// Error.
Schedule make_schedule(const Graph& graph, const Guards& guards, const DeviceTraits& device,
                       const std::vector<NodeInfo>& previous = {});

}  // namespace opgate::shader
