#include "harness/manifest/fusion.hpp"

#include <algorithm>

#include "harness/cases/fields.hpp"
#include "harness/manifest/scope.hpp"
#include "ops/graph/registry.hpp"
#include "support/text/suggest.hpp"

namespace opgate::manifest {
namespace {

bool is_operand(const std::string& name, Binding::Kind kind) {
  const auto operand = parse_operand(name);
  return operand && operand->kind == kind;
}

Attrs read_pattern_attrs(const JsonReader& reader, const Op& op) {
  Attrs attrs = cases::read_attrs(reader);
  std::vector<AttrSpec> specs = op.attrs;
  for (AttrSpec& spec : specs) spec.fallback = kNone;
  if (op.reference) cases::at_place(reader, [&] { return resolve_attrs(specs, attrs); });
  return attrs;
}

/// Both sides are resolved, so that a dim of -1 matches the last one however the case spells it.
bool attrs_match(const NodePattern& pattern, const Node& node) {
  Attrs attrs = node.spec.attrs;
  for (const auto& [name, value] : pattern.attrs.entries()) attrs.set(name, value);
  try {
    const Attrs resolved = make_call(*pattern.op, attrs, node.call.inputs, node.spec.outputs).attrs;
    return std::ranges::all_of(pattern.attrs.entries(), [&](const Attrs::Entry& entry) {
      return as_truth(apply_binary("==", attr_datum(resolved.get(entry.first)),
                                   attr_datum(node.call.attrs.get(entry.first))));
    });
  } catch (const Error&) {  // The pattern's attributes do not fit this node's operands.
    return false;
  }
}

/// Which of a graph's values the pattern's names stand for.
struct Wiring {
  std::map<std::string, ValueId> names;
  std::vector<std::optional<ValueId>> inputs;
  std::map<size_t, ValueId> outputs;

  bool connect(const NodePattern& pattern, const Node& node, const Graph& graph) {
    const auto& given = node.spec.inputs;
    for (size_t i = 0; i < std::max(pattern.inputs.size(), given.size()); ++i) {
      const std::string name = i < pattern.inputs.size() ? pattern.inputs[i] : "";
      const bool present = i < given.size() && given[i];
      if (name.empty() == present || (present && !connect_input(name, *given[i], graph))) return false;
    }
    if (pattern.outputs.size() > node.outputs.size()) return false;
    for (size_t i = 0; i < pattern.outputs.size(); ++i) {
      const std::string& name = pattern.outputs[i];
      names[name] = node.outputs[i];
      if (is_operand(name, Binding::Kind::output)) outputs[parse_operand(name)->index] = node.outputs[i];
    }
    return true;
  }

  bool connect_input(const std::string& name, ValueId value, const Graph& graph) {
    const auto [known, first_use] = names.try_emplace(name, value);
    if (!first_use) return known->second == value;
    const size_t index = parse_operand(name)->index;
    inputs.resize(std::max(inputs.size(), index + 1));
    inputs[index] = value;
    return graph.value(value).kind != Value::Kind::computed;
  }
};

Graph fused_graph(const Wiring& wiring, const Graph& graph) {
  Graph fused;
  std::map<ValueId, ValueId> ids;
  for (const ValueId input : graph.inputs()) ids[input] = fused.add_input(graph.value(input));

  NodeSpec spec{.op = &find_op("custom.fused")};
  for (const auto& input : wiring.inputs)
    spec.inputs.push_back(input ? std::optional(ids.at(*input)) : std::nullopt);
  for (const auto& output : wiring.outputs) {
    const Value& value = graph.value(output.second);
    spec.outputs.push_back({value.desc.dtype, value.desc.shape, value.desc.layout});
    spec.output_names.push_back(value.name);
  }
  for (size_t node = 0; node < graph.nodes().size(); ++node) {
    for (const auto& [name, value] : graph.nodes()[node].call.attrs.entries()) {
      spec.attrs.set(fused_attr(node, name), value);
    }
  }
  const std::vector<ValueId> outputs = fused.add_node(std::move(spec));
  for (const auto& [index, value] : wiring.outputs) ids[value] = outputs[index];
  for (const ValueId output : graph.outputs()) fused.add_output(ids.at(output));
  return fused;
}

/// A pattern that names no output gives what its last node does.
void name_outputs(std::vector<NodePattern>& nodes, const JsonReader& reader) {
  std::set<size_t> indices;
  for (const NodePattern& node : nodes) {
    for (const std::string& name : node.outputs) {
      if (is_operand(name, Binding::Kind::output)) indices.insert(parse_operand(name)->index);
    }
  }
  if (!indices.empty() && *indices.rbegin() >= indices.size())
    reader.fail("the outputs must be out0, out1... with no gap");
  if (!indices.empty()) return;
  std::vector<std::string>& last = nodes.back().outputs;
  last.resize(std::max<size_t>(last.size(), 1));
  for (size_t i = 0; i < last.size(); ++i) last[i] = fmt::format("out{}", i);
}

}  // namespace

std::vector<NodePattern> read_node_patterns(const JsonReader& reader) {
  std::vector<NodePattern> nodes;
  std::vector<std::string> assigned;
  for (const JsonReader& item : reader.elements()) {
    item.check_keys({"op", "attrs", "inputs", "outputs"});
    NodePattern node{.op = &cases::read_op(item.at("op"))};
    if (const auto attrs = item.find("attrs")) node.attrs = read_pattern_attrs(*attrs, *node.op);
    for (const JsonReader& input : item.at("inputs").elements()) {
      const std::string& name = node.inputs.emplace_back(input.value().is_null() ? "" : input.string());
      if (name.empty() || is_operand(name, Binding::Kind::input) || std::ranges::count(assigned, name) > 0)
        continue;
      input.fail("\"{}\" is neither in0, in1... nor an earlier node's output{}", name,
                 did_you_mean(name, assigned));
    }
    if (const auto outputs = item.find("outputs")) node.outputs = outputs->strings();
    assigned.insert(assigned.end(), node.outputs.begin(), node.outputs.end());
    nodes.push_back(std::move(node));
  }
  if (nodes.empty()) reader.expected("at least one node");
  name_outputs(nodes, reader);
  return nodes;
}

std::optional<Graph> fuse(const std::vector<NodePattern>& pattern, const Graph& graph) {
  if (pattern.size() != graph.nodes().size()) return std::nullopt;
  Wiring wiring;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const Node& node = graph.nodes()[i];
    if (pattern[i].op != node.spec.op || !wiring.connect(pattern[i], node, graph) ||
        !attrs_match(pattern[i], node)) {
      return std::nullopt;
    }
  }
  std::set<ValueId> written;
  for (const auto& output : wiring.outputs) written.insert(output.second);
  if (written != std::set(graph.outputs().begin(), graph.outputs().end())) return std::nullopt;
  return fused_graph(wiring, graph);
}

}  // namespace opgate::manifest
