#include "ops/plan/join_plans.hpp"

#include <utility>
#include <vector>

#include "ops/graph/steps.hpp"

namespace opgate {
namespace {

Plan plan_steps(const Request& request) {
  const Graph graph = graph_of_steps(request.call);
  std::vector<Binding> places(graph.values().size());
  for (size_t input = 0, present = 0; input < request.call.inputs.size(); ++input) {
    if (request.call.has(input)) places[graph.inputs()[present++]] = Binding::input(input);
  }
  for (size_t output = 0; output < graph.outputs().size(); ++output)
    places[graph.outputs()[output]] = Binding::output(output);

  Plan whole;
  for (const Node& node : graph.nodes()) {
    std::vector<Binding> inputs;
    inputs.reserve(node.spec.inputs.size());
    for (const std::optional<ValueId> input : node.spec.inputs)
      inputs.push_back(input ? places[*input] : Binding{});
    std::vector<Binding> outputs;
    for (const ValueId output : node.outputs) {
      if (places[output].kind == Binding::Kind::dummy) {
        places[output] = Binding::scratch(whole.scratch.size(), Access::read_write);
        whole.scratch.push_back(graph.value(output).desc);
      }
      outputs.push_back(places[output]);
    }
    Plan part = lower(node.call, {}, request.device).plan;
    whole.contract.precision.flushes_f16_inputs |= part.contract.precision.flushes_f16_inputs;
    append_plan(whole, std::move(part), inputs, outputs);
  }
  return whole;
}

}  // namespace

void append_plan(Plan& whole, Plan part, std::span<const Binding> inputs, std::span<const Binding> outputs) {
  for (Dispatch& dispatch : part.dispatches) {
    for (Binding& binding : dispatch.recorded.bindings) {
      if (binding.kind == Binding::Kind::scratch) {
        binding.index += whole.scratch.size();
      } else if (binding.kind == Binding::Kind::input || binding.kind == Binding::Kind::output) {
        const Binding& outer = (binding.kind == Binding::Kind::input ? inputs : outputs)[binding.index];
        binding = {outer.kind, outer.index, binding.access};
      }
    }
    whole.dispatches.push_back(std::move(dispatch));
  }
  whole.scratch.insert(whole.scratch.end(), part.scratch.begin(), part.scratch.end());
}

Kernel kernel_of_steps() {
  return {.name = "steps",
          .plan = plan_steps,
          .images = true,
          .mixed_floats = true,
          .block_inputs = {Kernel::kEveryInput},
          .block_outputs = true};
}

}  // namespace opgate
