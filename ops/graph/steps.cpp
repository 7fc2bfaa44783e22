#include "ops/graph/steps.hpp"

#include <algorithm>
#include <utility>

#include "ops/graph/evaluate_graph.hpp"
#include "ops/graph/registry.hpp"
#include "ops/graph/uses.hpp"

namespace opgate {
namespace {

std::vector<TensorType> types_of_steps(Call& call) {
  Steps steps(call);
  std::vector<TensorType> types;
  for (const ValueId output : call.op->steps(steps)) {
    const Value& value = steps.graph().value(output);
    const bool is_computed = value.kind == Value::Kind::computed;
    types.push_back({value.desc.dtype, value.desc.shape, is_computed ? value.desc.block_format : nullptr});
  }
  return types;
}

/// Whether the step decides the dtype of its results itself, as a copy and a cast do.
bool keeps_its_dtype(const Call& step) {
  return step.op->subnormals == Subnormals::kept ||
         std::ranges::any_of(step.op->attrs, [&](const AttrSpec& spec) {
           return spec.type == AttrType::dtype && step.attrs.has(spec.name);
         });
}

/// Adds a step for each output that an existing step can't write in the call's dtype.
std::vector<ValueId> writable_outputs(Steps& steps, std::vector<ValueId> outputs) {
  for (size_t index = 0; index < outputs.size(); ++index) {
    ValueId& output = outputs[index];
    const DType wanted = steps.call().out(index).dtype;
    if (!is_float(wanted) && wanted != steps.dtype(output)) {
      output = steps.add("cast", {output}, {{"dtype", std::string(name(wanted))}});
    } else if (steps.graph().value(output).kind != Value::Kind::computed ||
               std::ranges::count(outputs, output) > 1) {
      output = steps.add("clone", {output});
    }
  }
  return outputs;
}

}  // namespace

Steps::Steps(const Call& call) : call_(call) {
  for (const std::optional<TensorDesc>& input : call.inputs)
    inputs_.push_back(input ? std::optional(graph_.add_input({.desc = *input})) : std::nullopt);
}

std::optional<ValueId> Steps::optional(size_t input) const {
  return input < inputs_.size() ? inputs_[input] : std::nullopt;
}

ValueId Steps::add(std::string_view op, Inputs inputs, Attrs attrs) {
  return add_all(op, std::move(inputs), std::move(attrs)).front();
}

std::vector<ValueId> Steps::add_all(std::string_view op, Inputs inputs, Attrs attrs) {
  return add_all(find_op(op), std::move(inputs), std::move(attrs));
}

std::vector<ValueId> Steps::add_all(const Op& op, Inputs inputs, Attrs attrs) {
  return graph_.add_node({.op = &op, .attrs = std::move(attrs), .inputs = std::move(inputs)});
}

void define_by_steps(Op& op, StepsFunction steps) {
  op.steps = std::move(steps);
  if (!op.infer) op.infer = types_of_steps;
  if (!op.reference) {
    op.subnormals = Subnormals::of_steps;
    op.takes_ranges = true;
    op.reference = [](auto& e) {
      e.out = expect_inside(graph_of_steps(e.call), e.call, e.arguments, e.precision);
    };
  }
  if (!op.domain) {
    op.domain = [](const Call& call, size_t input) -> std::optional<Domain> {
      Steps own(call);
      call.op->steps(own);
      const Use use = find_uses(own.graph())[own.in(input)];
      return use.call != nullptr ? std::optional(use.domain) : std::nullopt;
    };
  }
  if (!op.flops) {
    op.flops = [](const Call& call) {
      const Graph graph = graph_of_steps(call);
      double flops = 0;
      for (const Node& node : graph.nodes()) flops += flop_count(node.call);
      return flops;
    };
  }
}

Graph graph_of_steps(const Call& call) {
  Steps steps(call);
  const std::vector<ValueId> outputs = writable_outputs(steps, call.op->steps(steps));
  // The values are added in the same order again, so they keep their ids.
  Graph graph;
  for (const ValueId input : steps.graph().inputs()) graph.add_input(steps.graph().value(input));
  for (const Node& node : steps.graph().nodes()) {
    NodeSpec spec = node.spec;
    for (const ValueId value : node.outputs) {
      OutputRequest& request = spec.outputs.emplace_back();
      const DType dtype = steps.dtype(value);
      if (const auto found = std::ranges::find(outputs, value); found != outputs.end()) {
        const TensorDesc& desc = call.out(static_cast<size_t>(found - outputs.begin()));
        request = {.dtype = desc.dtype, .layout = desc.layout, .block_format = desc.block_format};
      } else if (is_float(dtype) && !keeps_its_dtype(node.call)) {
        request.dtype = wider_float(dtype, DType::f32);
      }
    }
    graph.add_node(std::move(spec));
  }
  for (const ValueId output : outputs) graph.add_output(output);
  return graph;
}

}  // namespace opgate
