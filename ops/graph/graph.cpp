#include "ops/graph/graph.hpp"

#include <utility>

#include "ops/graph/registry.hpp"
#include "support/error.hpp"

namespace opgate {

ValueId Graph::add_input(Value value) {
  check_desc(value.desc, false);
  if (value.kind == Value::Kind::computed) value.kind = Value::Kind::input;
  inputs_.push_back(values_.size());
  values_.push_back(std::move(value));
  return inputs_.back();
}

std::vector<ValueId> Graph::add_node(NodeSpec spec) {
  if (spec.op->overload) spec.op = &find_op(spec.op->overload->resolve(spec.attrs, input_descs(spec)));
  Node node{.call = infer(spec)};
  for (size_t index = 0; index < node.call.outputs.size(); ++index) {
    const bool named = index < spec.output_names.size();
    node.outputs.push_back(values_.size());
    values_.push_back(
        {named ? spec.output_names[index] : fmt::format("out{}", index), node.call.outputs[index]});
  }
  node.spec = std::move(spec);
  nodes_.push_back(std::move(node));
  return nodes_.back().outputs;
}

std::vector<std::optional<TensorDesc>> Graph::input_descs(const NodeSpec& spec) const {
  std::vector<std::optional<TensorDesc>> inputs(spec.inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (const std::optional<ValueId> input = spec.inputs[index]) inputs[index] = values_.at(*input).desc;
  }
  return inputs;
}

Call Graph::infer(const NodeSpec& spec) const {
  return make_call(*spec.op, spec.attrs, input_descs(spec), spec.outputs);
}

Graph Graph::resized(const Resize& shapes) const {
  Graph graph = *this;
  for (const auto& [id, shape] : shapes) {
    Value& value = graph.values_.at(id);
    if (value.desc.shape == shape) continue;
    if (value.kind != Value::Kind::input)
      fail("\"{}\" can't be resized: only an input that is not constant can", value.name);
    value.desc.shape = shape;
    try {
      check_desc(value.desc, false);
    } catch (const Error& error) {
      fail("\"{}\": {}", value.name, error.what());
    }
  }
  for (size_t index = 0; index < nodes_.size(); ++index) {
    Node& node = graph.nodes_[index];
    // A shape that the case states applies only to the first sizes.
    for (OutputRequest& request : node.spec.outputs) {
      if (node.spec.op->infer) request.shape.reset();
    }
    if (const auto changed = node.spec.resized_attrs.find(shapes); changed != node.spec.resized_attrs.end()) {
      for (const auto& [key, value] : changed->second.entries()) node.spec.attrs.set(key, value);
    }
    try {
      node.call = graph.infer(node.spec);
    } catch (const Error& error) {
      fail("the resize breaks node {}: {}", index, error.what());
    }
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      graph.values_[node.outputs[output]].desc = node.call.outputs[output];
    }
  }
  return graph;
}

Graph Graph::isolated(size_t node) const {
  Graph graph;
  NodeSpec spec = nodes_[node].spec;
  spec.resized_attrs.clear();
  std::map<ValueId, ValueId> renamed;
  for (std::optional<ValueId>& input : spec.inputs) {
    if (!input) continue;
    const Value& value = values_[*input];
    if (!renamed.contains(*input)) renamed[*input] = graph.add_input({value.name, value.desc, value.kind});
    input = renamed[*input];
  }
  for (const ValueId output : graph.add_node(std::move(spec))) graph.add_output(output);
  return graph;
}

std::string Graph::describe(size_t node) const {
  const std::string& module = nodes_[node].spec.module;
  return fmt::format("node {} ({}{}{})", node, nodes_[node].call.op->name, module.empty() ? "" : ", ",
                     module);
}

}  // namespace opgate
