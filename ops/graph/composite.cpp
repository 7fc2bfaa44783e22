// Derives an op from its definition as a graph.
#include "ops/graph/composite.hpp"

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>

#include "ops/graph/composite_steps.hpp"
#include "ops/graph/evaluate_graph.hpp"
#include "ops/graph/uses.hpp"
#include "support/error.hpp"

namespace opgate {
namespace composite {
namespace {

std::vector<TensorType> infer_steps(Call& call) {
  const std::vector<Composite::Step>& steps = call.op->definition->steps;
  for (size_t input = 0; input < call.inputs.size(); ++input) {
    if (call.has(input) && call.op->input(input).optional) fail("none of its nodes reads input {}", input);
  }
  const Graph graph = graph_of(call);
  for (size_t step = 0; step < steps.size(); ++step) {
    const Node& node = graph.nodes()[step];
    if (!has_fixed_attrs(steps[step], node))
      fail("{} does not have the attributes that the op's definition fixes", graph.describe(step));
    for (const auto& [name, value] : node.call.attrs.entries()) call.attrs.set(attr_name(step, name), value);
  }
  std::vector<TensorType> types;
  for (const ValueId output : graph.outputs())
    types.push_back({graph.value(output).desc.dtype, graph.value(output).desc.shape});
  return types;
}

std::optional<Domain> domain_in_steps(const Call& call, size_t input) {
  size_t position = 0;
  for (size_t earlier = 0; earlier < input; ++earlier) position += call.has(earlier) ? 1 : 0;
  const Graph graph = graph_of(call);
  return find_uses(graph)[position].domain;
}

double flops_of_steps(const Call& call) {
  const Graph graph = graph_of(call);
  double flops = 0;
  for (const Node& node : graph.nodes()) flops += flop_count(node.call);
  return flops;
}

/// An input gets the role of the first operand that reads it. One that nothing reads must be absent.
std::vector<Operand> inputs_of(const Composite& definition) {
  std::vector<Operand> inputs;
  for (const Composite::Step& step : definition.steps) {
    for (size_t operand = 0; operand < step.inputs.size(); ++operand) {
      const std::optional<Composite::Source>& source = step.inputs[operand];
      if (!source || source->step) continue;
      if (source->index >= inputs.size()) inputs.resize(source->index + 1, {"unused", Role::data, true});
      const Operand& reader = step.op->input(operand);
      if (inputs[source->index].optional)
        inputs[source->index] = {step.op->name + "." + reader.name, reader.role};
    }
  }
  return inputs;
}

std::vector<Operand> outputs_of(const Composite& definition) {
  std::vector<Operand> outputs;
  for (const Composite::Source& source : definition.outputs) {
    const std::vector<Operand>& own = definition.steps[source.step.value()].op->outputs;
    outputs.push_back(own[std::min(source.index, own.size() - 1)]);
  }
  return outputs;
}

std::vector<AttrSpec> attrs_of(const Composite& definition) {
  std::vector<AttrSpec> attrs;
  for (size_t index = 0; index < definition.steps.size(); ++index) {
    const Composite::Step& step = definition.steps[index];
    for (AttrSpec spec : step.op->attrs) {
      if (step.attrs.has(spec.name)) spec.fallback = step.attrs.get(spec.name);
      spec.name = attr_name(index, spec.name);
      attrs.push_back(std::move(spec));
    }
    for (size_t output = 0; output < step.op->output_count(step.attrs); ++output) {
      if (std::ranges::count(definition.outputs, Composite::Source{index, output}) == 0)
        attrs.push_back({dtype_attr_name(index, output), AttrType::dtype, kNone});
    }
  }
  return attrs;
}

/// `op` must stay at its address.
void derive_op(Op& op, const Composite& definition) {
  op = {.family = "composite",
        .inputs = inputs_of(definition),
        .outputs = outputs_of(definition),
        .attrs = attrs_of(definition),
        .dtypes = definition.steps.front().op->dtypes,
        .bound = "the bounds of its nodes, carried from each node to the next",
        .takes_ranges = true,
        .subnormals = Subnormals::of_steps,
        .definition = std::make_shared<const Composite>(definition)};
  bool has_reference = true;
  for (const Composite::Step& step : definition.steps) {
    op.name += (op.name.empty() ? "" : "+") + step.op->name;
    op.jumps = op.jumps || step.op->jumps;
    has_reference = has_reference && step.op->reference;
  }
  if (!has_reference) return;
  op.infer = infer_steps;
  op.reference = [](auto& e) { e.out = expect_inside(graph_of(e.call), e.call, e.arguments, e.precision); };
  op.domain = domain_in_steps;
  op.generate = [&op](Random& random, DType dtype) { return draw_example(op, random, dtype); };
  op.flops = flops_of_steps;
}

}  // namespace
}  // namespace composite

const Op& define_composite(const Composite& definition) {
  static std::mutex mutex;
  static std::deque<Op> ops;
  const std::scoped_lock lock(mutex);
  for (const Op& op : ops) {
    if (*op.definition == definition) return op;
  }
  composite::derive_op(ops.emplace_back(), definition);
  return ops.back();
}

std::vector<const Op*> op_sequence(const Op& op) {
  if (!op.definition) return {&op};
  std::vector<const Op*> ops;
  for (const Composite::Step& step : op.definition->steps) ops.push_back(step.op);
  return ops;
}

}  // namespace opgate
