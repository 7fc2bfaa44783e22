// Converts between one node of a composite op and the nodes of its steps.
#include "ops/graph/composite_steps.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "support/error.hpp"

namespace opgate {
namespace composite {
namespace {

/// An integer equals the float of the same value.
bool same_attr(const AttrValue& a, const AttrValue& b) {
  const auto is_number = [](const AttrValue& value) {
    return std::holds_alternative<int64_t>(value) || std::holds_alternative<double>(value);
  };
  return a == b ||
         (is_number(a) && is_number(b) && a.index() != b.index() && scalar_real(a) == scalar_real(b));
}

/// Adds the steps of a composite node to a graph, and returns the node's outputs.
std::vector<ValueId> add_steps(Graph& graph, const NodeSpec& whole) {
  const Composite& definition = *whole.op->definition;
  std::vector<std::vector<ValueId>> computed;
  const auto value_of = [&](const Composite::Source& source) {
    return source.step ? computed[*source.step].at(source.index) : whole.inputs.at(source.index).value();
  };
  for (const Composite::Step& step : definition.steps) {
    const size_t index = computed.size();
    NodeSpec spec{.op = step.op, .attrs = step.attrs};
    for (const AttrSpec& attr : step.op->attrs) {
      const std::string name = attr_name(index, attr.name);
      if (whole.attrs.has(name)) spec.attrs.set(attr.name, whole.attrs.get(name));
    }
    for (const std::optional<Composite::Source>& source : step.inputs)
      spec.inputs.push_back(source ? std::optional(value_of(*source)) : std::nullopt);
    for (size_t output = 0; output < step.op->output_count(step.attrs); ++output) {
      const size_t outer = std::ranges::find(definition.outputs, Composite::Source{index, output}) -
                           definition.outputs.begin();
      OutputRequest request;
      std::string name = fmt::format("t{}", graph.values().size() + output);
      if (outer < definition.outputs.size()) {
        if (outer < whole.outputs.size()) request = whole.outputs[outer];
        name = outer < whole.output_names.size() ? whole.output_names[outer] : fmt::format("out{}", outer);
      } else if (whole.attrs.has(dtype_attr_name(index, output))) {
        const ElementFormat& format = parse_format(whole.attrs.text(dtype_attr_name(index, output)));
        request = {.dtype = format.dtype, .block_format = format.is_block() ? &format : nullptr};
      }
      spec.outputs.push_back(std::move(request));
      spec.output_names.push_back(std::move(name));
    }
    computed.push_back(graph.add_node(std::move(spec)));
  }
  std::vector<ValueId> outputs(definition.outputs.size());
  std::ranges::transform(definition.outputs, outputs.begin(), value_of);
  return outputs;
}

bool can_inline(const Node& node) { return node.spec.op->definition && node.spec.op->infer; }

/// Starts a graph with the same inputs as `from`, and notes their new ids.
Graph with_inputs_of(const Graph& from, std::map<ValueId, ValueId>& ids) {
  Graph graph;
  for (const ValueId input : from.inputs()) ids[input] = graph.add_input(from.value(input));
  return graph;
}

/// Whether a node reads what its step does. The first use of an input decides which value it is.
bool connect(const Composite::Step& step, const Node& node, const Graph& graph,
             std::vector<std::optional<ValueId>>& inputs) {
  for (size_t operand = 0; operand < std::max(step.inputs.size(), node.spec.inputs.size()); ++operand) {
    const auto source = operand < step.inputs.size() ? step.inputs[operand] : std::nullopt;
    const auto value = operand < node.spec.inputs.size() ? node.spec.inputs[operand] : std::nullopt;
    if (source.has_value() != value.has_value()) return false;
    if (!source || !value) continue;
    if (source->step) {
      const std::vector<ValueId>& outputs = graph.nodes()[*source->step].outputs;
      if (source->index >= outputs.size() || outputs[source->index] != *value) return false;
    } else {
      if (graph.value(*value).kind == Value::Kind::computed) return false;
      if (inputs[source->index].value_or(*value) != *value) return false;
      inputs[source->index] = value;
    }
  }
  return true;
}

/// The attributes of a composite node that replaces the graph's nodes.
Attrs joined_attrs(const Op& op, const Graph& graph) {
  Attrs attrs;
  for (size_t step = 0; step < graph.nodes().size(); ++step) {
    const Node& node = graph.nodes()[step];
    // Attributes as given stay valid after a resize. An op without inference needs them resolved.
    for (const auto& [name, value] : (op.infer ? node.spec.attrs : node.call.attrs).entries())
      attrs.set(attr_name(step, name), value);
    for (size_t output = 0; output < node.spec.outputs.size(); ++output) {
      if (node.spec.outputs[output].dtype && std::ranges::count(graph.outputs(), node.outputs[output]) == 0)
        attrs.set(dtype_attr_name(step, output), std::string(node.call.out(output).format().name));
    }
  }
  return attrs;
}

std::optional<Graph> fuse(const Op& op, const Graph& graph) {
  const Composite& definition = *op.definition;
  if (definition.steps.size() != graph.nodes().size()) return std::nullopt;
  NodeSpec spec{.op = &op, .inputs = std::vector<std::optional<ValueId>>(op.inputs.size())};
  for (size_t index = 0; index < definition.steps.size(); ++index) {
    const Composite::Step& step = definition.steps[index];
    const Node& node = graph.nodes()[index];
    if (step.op != node.spec.op || !connect(step, node, graph, spec.inputs) || !has_fixed_attrs(step, node))
      return std::nullopt;
  }
  std::vector<ValueId> written;
  for (const Composite::Source& source : definition.outputs) {
    const Node& node = graph.nodes()[source.step.value()];
    if (source.index >= node.outputs.size()) return std::nullopt;
    written.push_back(node.outputs[source.index]);
    spec.outputs.push_back(source.index < node.spec.outputs.size() ? node.spec.outputs[source.index]
                                                                   : OutputRequest{});
    const Value& value = graph.value(written.back());
    if (!op.infer)
      spec.outputs.back() = {value.desc.dtype, value.desc.shape, value.desc.layout, false,
                             value.desc.block_format};
    spec.output_names.push_back(value.name);
  }
  if (std::set(written.begin(), written.end()) != std::set(graph.outputs().begin(), graph.outputs().end()))
    return std::nullopt;

  std::map<ValueId, ValueId> ids;
  Graph fused = with_inputs_of(graph, ids);
  for (std::optional<ValueId>& input : spec.inputs) {
    if (input) input = ids.at(*input);
  }
  spec.attrs = joined_attrs(op, graph);
  const std::vector<ValueId> outputs = fused.add_node(std::move(spec));
  for (size_t index = 0; index < outputs.size(); ++index) ids[written[index]] = outputs[index];
  for (const ValueId output : graph.outputs()) fused.add_output(ids.at(output));
  return fused;
}

}  // namespace

std::string attr_name(size_t step, std::string_view name) {
  return fmt::format("nodes[{}].attrs.{}", step, name);
}

std::string dtype_attr_name(size_t step, size_t output) {
  return fmt::format("nodes[{}].outputs[{}].dtype", step, output);
}

// Both sides are normalised first, so that a dim of -1 matches the last dim however the case writes it.
bool has_fixed_attrs(const Composite::Step& step, const Node& node) {
  Attrs attrs = node.spec.attrs;
  for (const auto& [name, value] : step.attrs.entries()) attrs.set(name, value);
  if (attrs == node.spec.attrs) return true;
  try {
    const Attrs fixed = make_call(*step.op, attrs, node.call.inputs, node.spec.outputs).attrs;
    return std::ranges::all_of(step.attrs.entries(), [&](const Attrs::Entry& entry) {
      return same_attr(fixed.get(entry.first), node.call.attrs.get(entry.first));
    });
  } catch (const Error&) {  // The fixed attributes do not fit this node's operands.
    return false;
  }
}

Graph graph_of(const Call& call) {
  Graph graph;
  NodeSpec spec{.op = call.op, .attrs = call.attrs};
  for (const std::optional<TensorDesc>& input : call.inputs)
    spec.inputs.push_back(input ? std::optional(graph.add_input({.desc = *input})) : std::nullopt);
  for (const TensorDesc& output : call.outputs)
    spec.outputs.push_back(
        {.dtype = output.dtype, .layout = output.layout, .block_format = output.block_format});
  for (const ValueId output : add_steps(graph, spec)) graph.add_output(output);
  return graph;
}

}  // namespace composite

std::optional<Graph> as_one_node(const Op& op, const Graph& graph) {
  if (graph.nodes().size() == 1 && graph.nodes().front().spec.op == &op) return graph;
  return op.definition ? composite::fuse(op, graph) : std::nullopt;
}

bool has_composites(const Graph& graph) { return std::ranges::any_of(graph.nodes(), composite::can_inline); }

Graph inline_composites(const Graph& graph) {
  if (!has_composites(graph)) return graph;
  std::map<ValueId, ValueId> ids;
  Graph inlined = composite::with_inputs_of(graph, ids);
  for (const Node& node : graph.nodes()) {
    NodeSpec spec = node.spec;
    for (std::optional<ValueId>& input : spec.inputs) {
      if (input) input = ids.at(*input);
    }
    const std::vector<ValueId> outputs =
        composite::can_inline(node) ? composite::add_steps(inlined, spec) : inlined.add_node(std::move(spec));
    for (size_t index = 0; index < outputs.size(); ++index) {
      ids[node.outputs[index]] = outputs[index];
      if (const std::optional<int> slot = graph.value(node.outputs[index]).slot)
        inlined.set_slot(outputs[index], *slot);
    }
  }
  for (const ValueId output : graph.outputs()) inlined.add_output(ids.at(output));
  return inline_composites(inlined);  // A step may be a composite op itself.
}

}  // namespace opgate
