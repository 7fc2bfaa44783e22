#include "harness/cases/read_graph.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "harness/cases/fields.hpp"
#include "ops/plan/kernel_table.hpp"
#include "support/text/suggest.hpp"

namespace opgate::cases {
namespace {

constexpr size_t kMaxNodes = 100'000;

std::vector<JsonReader> list_of(const JsonReader& json, std::string_view key) {
  const auto list = json.find(key);
  return list ? list->elements() : std::vector<JsonReader>{};
}

/// An output is given as its name, or as an object with a name and other keys.
JsonReader as_named(const JsonReader& entry) {
  return entry.value().is_string() ? entry.with_value(Json::Object{{"name", entry.string()}}) : entry;
}

KernelChoice read_kernel_of(const JsonReader& json, const Op& op) {
  KernelChoice choice = read_kernel(json);
  const Kernel* kernel = find_kernel(op, choice.name);
  if (kernel == nullptr) {
    const std::vector<std::string> names = kernel_names(op);
    json.fail("{} has no kernel \"{:.80}\", only [{}]{}", op.name, choice.name, fmt::join(names, ", "),
              did_you_mean(choice.name, names));
  }
  if (!choice.workgroup.empty() && !kernel->any_workgroup)
    json.fail("{} has a fixed workgroup size", choice.name);
  return choice;
}

class GraphReader {
 public:
  GraphReader(const JsonReader& json, const Defaults& defaults) : json_(json), defaults_(defaults) {}

  GraphSpec single_op() {
    NodeSpec node = start_node(json_);
    for (const JsonReader& input : json_.at("inputs").elements()) {
      const std::string name = fmt::format("in{}", node.inputs.size());
      node.inputs.push_back(input.value().is_null() ? std::nullopt : std::optional(add_input(input, name)));
    }
    for (const JsonReader& entry : list_of(json_, "outputs")) {
      node.outputs.push_back(default_request(*node.op));
      auto& output = spec_.outputs.emplace_back();
      if (!entry.value().is_null()) output.emplace(entry, defaults_.files).ask(*node.op, node.outputs.back());
    }
    for (size_t index = 0; index < std::max(node.outputs.size(), node.op->output_count(node.attrs));
         ++index) {
      const auto own = index < spec_.outputs.size() && spec_.outputs[index]
                           ? spec_.outputs[index]->json.find("name")
                           : std::nullopt;
      node.output_names.push_back(own ? own->string() : fmt::format("out{}", index));
    }
    for (const ValueId output : at_place(json_, [&] { return add_node(std::move(node)); }))
      spec_.graph.add_output(output);
    spec_.outputs.resize(spec_.graph.outputs().size());
    return std::move(spec_);
  }

  GraphSpec graph() {
    if (const auto attrs = json_.find("attrs")) attrs->fail("in a graph, each node has its own attributes");
    nodes_ = json_.at("nodes").elements();
    if (nodes_.empty() || nodes_.size() > kMaxNodes)
      json_.at("nodes").fail("a graph has from 1 to {} nodes", kMaxNodes);
    for (const JsonReader& input : json_.at("inputs").elements()) add_input(input, input.at("name").string());
    for (size_t index = 0; index < nodes_.size(); ++index) {
      nodes_[index].check_keys(
          {"op", "attrs", "inputs", "outputs", "kernel", "description", "module", "resize"});
      for (const JsonReader& output : nodes_[index].at("outputs").elements()) {
        last_writer_[as_named(output).at("name").string()] = index;
      }
    }
    const auto outputs = json_.find("outputs");
    for (const JsonReader& output : outputs.value_or(nodes_.back().at("outputs")).elements())
      name_output(as_named(output));
    if (spec_.outputs.empty()) json_.fail("a graph needs an output");
    for (size_t index = 0; index < nodes_.size(); ++index) read_node(index);
    for (const auto& output : spec_.outputs)
      spec_.graph.add_output(values_.at(output->json.at("name").string()));
    if (const auto kernel = json_.find("kernel")) force_kernel(*kernel);
    return std::move(spec_);
  }

 private:
  ValueId add_input(const JsonReader& json, std::string name) {
    const Value& value = spec_.inputs.emplace_back(read_input(json, defaults_, std::move(name))).value;
    const ValueId id = at_place(json, [&] { return spec_.graph.add_input(value); });
    if (!values_.emplace(value.name, id).second) json.fail("two inputs have the name \"{}\"", value.name);
    return id;
  }

  OutputRequest default_request(const Op& op) const {
    OutputRequest request{.layout = defaults_.layout, .layout_is_default = true};
    if (!op.reference) request.dtype = defaults_.dtype.value_or(DType::f32);
    return request;
  }

  static NodeSpec start_node(const JsonReader& json) {
    NodeSpec node{.op = &read_op(json.at("op"))};
    if (const auto attrs = json.find("attrs")) node.attrs = read_attrs(*attrs);
    if (const auto kernel = json.find("kernel")) node.kernel = read_kernel_of(*kernel, *node.op);
    return node;
  }

  std::vector<ValueId> add_node(NodeSpec node) {
    // An op with no reference has just the outputs that the case gives.
    while (node.op->reference && node.outputs.size() < node.op->output_count(node.attrs))
      node.outputs.push_back(default_request(*node.op));
    // An op with no input gives the case's dtype.
    if (node.op->inputs.empty() && defaults_.dtype && !node.attrs.has("dtype"))
      node.attrs.set("dtype", std::string(name(*defaults_.dtype)));
    return spec_.graph.add_node(std::move(node));
  }

  template <class Map>
  static std::string suggestion(const std::string& name, const Map& known) {
    std::vector<std::string> names;
    names.reserve(known.size());
    for (const auto& entry : known) names.push_back(entry.first);
    return did_you_mean(name, names);
  }

  void name_output(const JsonReader& json) {
    const std::string name = json.at("name").string();
    if (!last_writer_.contains(name))
      json.fail("no node assigns \"{}\"{}", name, suggestion(name, last_writer_));
    if (!output_index_.emplace(name, spec_.outputs.size()).second)
      json.fail("\"{}\" is listed as an output twice", name);
    spec_.outputs.emplace_back(OutputSpec(json, defaults_.files));
  }

  ValueId find_value(const JsonReader& json, const std::string& node) const {
    const std::string& name = json.string();
    if (const auto value = values_.find(name); value != values_.end()) return value->second;
    if (const auto writer = last_writer_.find(name); writer != last_writer_.end()) {
      json.fail("{} reads \"{}\" before node {} assigns it: the nodes form a cycle, or are out of order",
                node, name, writer->second);
    }
    json.fail("{} reads the unknown name \"{}\"{}", node, name, suggestion(name, values_));
  }

  void add_node_output(const JsonReader& json, size_t index, NodeSpec& node) const {
    const OutputSpec own(json, defaults_.files);
    const std::string name = json.at("name").string();
    if (own.golden) json.fail("a golden belongs in the case's \"outputs\"");
    if (std::ranges::count(node.output_names, name) > 0) json.fail("the node assigns \"{}\" twice", name);
    node.output_names.push_back(name);
    own.ask(*node.op, node.outputs.emplace_back(default_request(*node.op)));
    const auto output = output_index_.find(name);
    if (output != output_index_.end() && last_writer_.at(name) == index) {
      spec_.outputs[output->second]->ask(*node.op, node.outputs.back());
    }
  }

  void read_node(size_t index) {
    const JsonReader& json = nodes_[index];
    NodeSpec node = start_node(json);
    if (const auto module = json.find("module")) node.module = module->string();
    const std::string title = fmt::format("node {} ({})", index, node.op->name);
    for (const JsonReader& input : json.at("inputs").elements()) {
      node.inputs.push_back(input.value().is_null() ? std::nullopt : std::optional(find_value(input, title)));
    }
    for (const JsonReader& output : json.at("outputs").elements())
      add_node_output(as_named(output), index, node);
    if (node.outputs.empty()) json.fail("{} must name an output", title);
    const std::vector<std::string> names = node.output_names;
    try {
      const std::vector<ValueId> outputs = add_node(std::move(node));
      for (size_t output = 0; output < names.size(); ++output) values_[names[output]] = outputs[output];
    } catch (const Error& error) {
      json.fail("node {}: {}", index, error.what());
    }
  }

  /// A graph's `kernel` applies to each node whose op has that variant, unless the node names its own kernel.
  void force_kernel(const JsonReader& json) {
    const std::string name = read_kernel(json).name;
    const std::vector<Node>& nodes = spec_.graph.nodes();
    bool known = false;
    for (size_t index = 0; index < nodes.size(); ++index) {
      const NodeSpec& node = nodes[index].spec;
      if (find_kernel(*node.op, name) == nullptr) continue;
      known = true;
      if (node.kernel.empty()) spec_.graph.set_kernel(index, read_kernel_of(json, *node.op));
    }
    if (!known) json.fail("no op of this graph has a kernel \"{:.80}\"", name);
  }

  const JsonReader& json_;
  const Defaults& defaults_;
  GraphSpec spec_;
  std::vector<JsonReader> nodes_;
  std::map<std::string, ValueId> values_;  ///< The value that each name currently refers to.
  std::map<std::string, size_t> last_writer_;
  std::map<std::string, size_t> output_index_;
};

}  // namespace

GraphSpec read_graph(const JsonReader& json, const Defaults& defaults) {
  const bool is_graph = json.find("nodes").has_value();
  if (is_graph == json.find("op").has_value()) json.fail(R"(a case has either an "op" or "nodes")");
  GraphReader reader(json, defaults);
  return is_graph ? reader.graph() : reader.single_op();
}

}  // namespace opgate::cases
