#include "backends/shader/schedule.hpp"

#include <algorithm>
#include <set>

#include "backends/shader/errors.hpp"
#include "ops/plan/repack.hpp"
#include "support/error.hpp"

namespace opgate::shader {
namespace {

class Scheduler {
 public:
  Scheduler(const Graph& graph, const Guards& guards)
      : graph_(graph), guards_(guards), last_reader_(graph.values().size()), visible_(graph.values().size()) {
    for (size_t node = 0; node < graph.nodes().size(); ++node) {
      for (const auto& input : graph.nodes()[node].spec.inputs) {
        if (input) last_reader_[*input] = node;
      }
    }
    for (const ValueId output : graph.outputs()) {
      visible_[output] = true;
      last_reader_[output] = graph.nodes().size();
    }
    schedule_.tensor_of.resize(graph.values().size());
    for (const ValueId input : graph.inputs()) {
      visible_[input] = true;
      place(input, add_tensor(graph.value(input).desc, 0));
      schedule_.tensors.back().fed = true;
    }
  }

  void add_node(size_t index, Lowered lowered) {
    const Node& node = graph_.nodes()[index];
    Plan& plan = lowered.plan;
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      const ValueId value = node.outputs[output];
      const auto alias = plan.contract.alias.find(output);
      place(value, alias == plan.contract.alias.end()
                       ? add_tensor(graph_.value(value).desc, index)
                       : aliased_input(index, alias->second, graph_.value(value).desc));
    }
    NodeInfo info{.variant = std::move(lowered.variant), .contract = plan.contract};
    for (const Dispatch& dispatch : plan.dispatches) {
      info.kernels.push_back(dispatch.recorded.kernel);
      info.prepacks |= dispatch.recorded.once;
    }
    schedule_.robustness = std::max(schedule_.robustness, plan.contract.robust);
    schedule_.nodes.push_back(std::move(info));

    Schedule::Operands operands;
    for (const auto& input : node.spec.inputs)
      operands.inputs.push_back(input ? schedule_.tensor_of[*input] : kNoTensor);
    for (const ValueId output : node.outputs) operands.outputs.push_back(schedule_.tensor_of[output]);
    const std::span<Schedule::Step> steps = schedule_.add_plan(index, std::move(plan), operands);
    hoist_prepacks(steps);
    for (Schedule::Step& step : steps) {
      for (const size_t tensor : step.tensors) {
        if (tensor != kNoTensor && schedule_.tensors[tensor].late() && uploaded_.insert(tensor).second)
          step.uploads.push_back(tensor);
      }
    }
  }

  Schedule take() { return std::move(schedule_); }

 private:
  size_t add_tensor(const TensorDesc& desc, size_t node) {
    schedule_.tensors.push_back({.desc = desc, .life = {.first = node, .last = node}});
    return schedule_.tensors.size() - 1;
  }

  void place(ValueId id, size_t index) {
    Schedule::Tensor& tensor = schedule_.tensors[index];
    schedule_.tensor_of[id] = index;
    tensor.life.last = std::max(tensor.life.last, last_reader_[id]);
    if (graph_.value(id).slot) tensor.life.slot = graph_.value(id).slot;
    if (!visible_[id]) return;
    tensor.life.persistent = true;
    tensor.use.guards = guards_.of(graph_.value(id));
  }

  /// For a kernel that works in place, the tensor of the input whose memory the output takes.
  size_t aliased_input(size_t index, size_t input, const TensorDesc& output) {
    const Node& node = graph_.nodes()[index];
    if (!node.call.has(input)) fail("an output is an alias of in{}, which is absent", input);
    const ValueId id = *node.spec.inputs[input];
    const Value& value = graph_.value(id);
    const bool same_image = value.desc.dtype == output.dtype && value.desc.is_texture() &&
                            output.is_texture() && value.desc.extent() == output.extent();
    const bool same_buffer = !value.desc.is_texture() && !output.is_texture() &&
                             value.desc.storage_bytes() == output.storage_bytes();
    if (!same_image && !same_buffer) {
      throw Unsupported(fmt::format("the kernel works in place, but {} can't take the memory of in{}, {}",
                                    to_string(output), input, to_string(value.desc)));
    }
    if (last_reader_[id] > index || value.kind == Value::Kind::constant) {
      throw Unsupported(
          fmt::format("the kernel works in place on in{}, whose value is needed afterwards", input));
    }
    return *aliased_.insert(schedule_.tensor_of[id]).first;
  }

  /// Whether a step converts the layout of a constant. Like a `once` dispatch, such a step need not run every
  /// time.
  bool packs_constant(const Schedule::Step& step) const {
    const Dispatch::Recorded& recorded = step.dispatch.recorded;
    if (!is_repack(recorded)) return false;
    const Node& node = graph_.nodes()[step.node];
    return std::ranges::all_of(recorded.bindings, [&](const Binding& binding) {
      if (binding.kind == Binding::Kind::input)
        return graph_.value(*node.spec.inputs[binding.index]).kind == Value::Kind::constant;
      return binding.kind != Binding::Kind::output &&
             (binding.kind != Binding::Kind::scratch || binding.access == Access::write);
    });
  }

  /// Marks the steps that can run once, before the others. All the tensors that such a step uses must be
  /// ready before a run, and no later step may overwrite its results. A `once` dispatch promises the latter;
  /// for a conversion, the other steps' declared accesses must show it.
  void hoist_prepacks(std::span<Schedule::Step> steps) {
    std::set<size_t> written_anywhere;
    for (const Schedule::Step& step : steps) {
      if (!packs_constant(step)) note_writes(step, written_anywhere);
    }
    std::set<size_t> written_before;
    for (Schedule::Step& step : steps) {
      step.prepack = step.dispatch.recorded.once
                         ? can_run_early(step, written_before)
                         : packs_constant(step) && can_run_early(step, written_anywhere);
      if (!step.prepack) note_writes(step, written_before);
      for (const size_t tensor : step.tensors) {
        if (step.prepack && tensor != kNoTensor) schedule_.tensors[tensor].life.persistent = true;
      }
    }
  }

  bool can_run_early(const Schedule::Step& step, const std::set<size_t>& rewritten) const {
    return std::ranges::all_of(step.tensors, [&](size_t index) {
      if (index == kNoTensor) return true;
      const Schedule::Tensor& tensor = schedule_.tensors[index];
      return (tensor.fed || tensor.life.first == step.node) && !tensor.life.slot &&
             !rewritten.contains(index) && !aliased_.contains(index);
    });
  }

  static void note_writes(const Schedule::Step& step, std::set<size_t>& written) {
    for (size_t i = 0; i < step.tensors.size(); ++i) {
      if (step.dispatch.recorded.bindings[i].access != Access::read) written.insert(step.tensors[i]);
    }
  }

  const Graph& graph_;
  Guards guards_;
  std::vector<size_t> last_reader_;
  std::vector<bool> visible_;
  std::set<size_t> uploaded_;
  std::set<size_t> aliased_;  ///< Inputs that a kernel overwrites in place.
  Schedule schedule_;
};

}  // namespace

std::span<Schedule::Step> Schedule::add_plan(size_t node, Plan plan, const Operands& operands) {
  const size_t first_scratch = tensors.size();
  for (const TensorDesc& desc : plan.scratch)
    tensors.push_back({.desc = desc, .life = {.first = node, .last = node}});
  const auto resolve = [&](const Binding& binding) {
    if (binding.kind == Binding::Kind::scratch) {
      if (binding.index >= plan.scratch.size()) fail("there is no scratch tensor {}", binding.index);
      return first_scratch + binding.index;
    }
    if (binding.kind != Binding::Kind::input && binding.kind != Binding::Kind::output) return kNoTensor;
    const std::vector<size_t>& list =
        binding.kind == Binding::Kind::input ? operands.inputs : operands.outputs;
    return binding.index < list.size() ? list[binding.index] : kNoTensor;
  };
  for (Dispatch& dispatch : plan.dispatches) {
    Step& step = steps.emplace_back(Step{.node = node, .dispatch = std::move(dispatch)});
    for (const Binding& binding : step.dispatch.recorded.bindings) step.tensors.push_back(resolve(binding));
  }
  return std::span(steps).last(plan.dispatches.size());
}

void note_precision(NodeInfo& node, const ShaderInterface& shader) {
  if (std::ranges::none_of(shader.matrices, &MatrixType::floating)) return;
  // Vulkan leaves the precision of cooperative matrix products to the device, subnormals included.
  Precision& precision = node.contract.precision;
  precision.cooperative_matrices = precision.flushes_f16_inputs = precision.flushes_f16_results = true;
}

Schedule make_schedule(const Graph& graph, const Guards& guards, const DeviceTraits& device,
                       const std::vector<NodeInfo>& previous) {
  Scheduler scheduler(graph, guards);
  for (size_t index = 0; index < graph.nodes().size(); ++index) {
    const Node& node = graph.nodes()[index];
    try {
      const KernelChoice& choice = node.spec.kernel;
      Lowered lowered =
          lower(node.call, choice, device, index < previous.size() ? previous[index].variant : "");
      for (Dispatch& dispatch : lowered.plan.dispatches) {
        if (choice.edit) dispatch.recorded.shader.edit = *choice.edit;
      }
      scheduler.add_node(index, std::move(lowered));
    } catch (...) {
      rethrow_at(graph.nodes().size() > 1 ? graph.describe(index) : "");
    }
  }
  return scheduler.take();
}

}  // namespace opgate::shader
