#include "ops/graph/steps.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/graph/evaluate_graph.hpp"
#include "ops/graph/registry.hpp"
#include "ops/graph/uses.hpp"
#include "support/error.hpp"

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

/// The steps with their inferred dtypes.
Steps plain_steps(const Call& call) {
  Steps steps(call);
  call.op->steps(steps);
  return steps;
}

/// A step's `arrange` needs that step's call, so this finds the step again, by the tensor's type.
void arrange_for_step(const Call& call, Tensor& tensor) {
  const Steps steps = plain_steps(call);
  for (const Use& use : find_uses(steps.graph())) {
    if (use.domain.arrange == nullptr) continue;
    const TensorDesc& desc = use.call->in(use.operand);
    if (desc.dtype != tensor.dtype() || desc.shape != tensor.shape()) continue;
    use.domain.arrange(*use.call, tensor);
    return;
  }
}

std::optional<Domain> domain_of_steps(const Call& call, size_t input) {
  const Steps steps = plain_steps(call);
  Use use = find_uses(steps.graph())[steps.in(input)];
  if (use.call == nullptr) return std::nullopt;
  if (use.domain.arrange != nullptr) use.domain.arrange = arrange_for_step;
  return use.domain;
}

/// The exact fill of the first step that has one, and whose operands are distinct inputs of the call.
bool exact_fill_of_steps(const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs) {
  const Steps steps = plain_steps(call);
  std::vector<size_t> positions;  // The call's inputs are the graph's first values.
  for (size_t input = 0; input < call.inputs.size(); ++input) {
    if (call.has(input)) positions.push_back(input);
  }
  for (const Node& node : steps.graph().nodes()) {
    const Steps::Inputs& operands = node.spec.inputs;
    const auto is_own_input = [&](std::optional<ValueId> id) {
      return !id || (*id < positions.size() && std::ranges::count(operands, id) == 1);
    };
    if (!node.call.op->exact_fill || !std::ranges::all_of(operands, is_own_input)) continue;
    std::optional<std::vector<Tensor>> filled = exact_inputs(node.call, kind, random);
    for (size_t operand = 0; filled && operand < operands.size(); ++operand) {
      if (!operands[operand]) continue;
      const size_t input = positions[*operands[operand]];
      // Another step may need this input in a range.
      if (input_domain(node.call, operand).required || !input_domain(call, input).required)
        inputs[input] = std::move((*filled)[operand]);
    }
    return filled.has_value();
  }
  return false;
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

ValueId Steps::number(const AttrValue& value, ValueId like) {
  const auto* real = std::get_if<double>(&value);
  if (real != nullptr && !is_float(dtype(like)) && *real != std::trunc(*real))
    fail("the number {} meets a tensor of {}; use cast first", *real, name(dtype(like)));
  const Attrs attrs{{"size", Shape(shape(like).size(), 1)},
                    {"fill_value", value},
                    {"dtype", std::string(name(dtype(like)))}};
  return *numbers_.insert(add("full", {}, attrs)).first;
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
  if (!op.domain) op.domain = domain_of_steps;
  if (!op.exact_fill) op.exact_fill = exact_fill_of_steps;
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
      } else if (is_float(dtype) && steps.is_number(value)) {
        spec.attrs.set("dtype", std::string(name(wider_float(dtype, DType::f32))));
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
