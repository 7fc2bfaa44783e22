#include "backends/include/opgate/graph.hpp"

#include <set>

#include "backends/library/host.hpp"
#include "ops/graph/registry.hpp"
#include "support/error.hpp"

namespace opgate::runtime {
namespace {

AttrValue attribute_from(const Datum& datum) {
  return std::visit(
      []<class Held>(const Held& held) -> AttrValue {
        if constexpr (std::is_same_v<Held, std::vector<Value>>) {
          fail("a list of values can be passed only for tensor arguments");
        } else if constexpr (std::is_same_v<Held, std::vector<bool>>) {
          return std::vector<int64_t>(held.begin(), held.end());
        } else {
          return held;
        }
      },
      datum);
}

}  // namespace

struct Graph::State {
  Context context;
  opgate::Graph graph;
  std::vector<std::variant<ValueId, Datum>> values;
  std::map<ValueId, Bytes> constants;  ///< Until they are uploaded.
  std::set<ValueId> unwritten;         ///< Inputs.
  std::set<ValueId> outputs;
  std::unique_ptr<Executable> executable;

  Value add(std::variant<ValueId, Datum> value) {
    values.push_back(std::move(value));
    return {values.size() - 1};
  }

  Value add_input(const TensorDesc& desc, opgate::Value::Kind kind) {
    return add(unprepared().add_input({fmt::format("value {}", values.size()), desc, kind}));
  }

  /// Null for a tensor.
  const Datum* datum(Value value) const {
    if (value.index >= values.size()) fail("the graph has no value {}", value.index);
    return std::get_if<Datum>(&values[value.index]);
  }

  const std::vector<Value>* list(Value value) const { return std::get_if<std::vector<Value>>(datum(value)); }

  ValueId tensor(Value value) const {
    if (datum(value) != nullptr) fail("value {} is not a tensor", value.index);
    return std::get<ValueId>(values[value.index]);
  }

  opgate::Graph& unprepared() {
    if (executable) fail("the graph is prepared, and can't be changed");
    return graph;
  }

  Executable& prepared() const {
    if (!executable) fail("the graph has no memory: prepare it first");
    return *executable;
  }

  /// Sorts ATen's arguments into inputs and attributes. None is an absent input while the op has inputs left.
  void take_arguments(const std::vector<Value>& arguments, NodeSpec& spec) const {
    size_t attributes = 0;
    for (const Value argument : arguments) {
      const Datum* held = datum(argument);
      // As with clamp's bounds, one argument may be either a tensor or a number.
      const bool either = spec.inputs.size() < spec.op->inputs.size() && attributes < spec.op->attrs.size() &&
                          spec.op->inputs[spec.inputs.size()].name == spec.op->attrs[attributes].name;
      if (either && (held == nullptr || held->index() == 0)) {
        ++attributes;
      } else if (either) {
        spec.inputs.emplace_back();
      }
      if (held == nullptr) {
        spec.inputs.emplace_back(tensor(argument));
      } else if (const auto* members = list(argument)) {
        for (const Value member : *members) spec.inputs.emplace_back(tensor(member));
      } else if (held->index() == 0 && spec.inputs.size() < spec.op->inputs.size()) {
        spec.inputs.emplace_back();
      } else if (attributes == spec.op->attrs.size()) {
        fail("value {} is one argument too many", argument.index);
      } else if (const std::string& name = spec.op->attrs[attributes++].name; held->index() != 0) {
        spec.attrs.set(name, attribute_from(*held));
      }
    }
  }

  void forget_inputs() {
    for (const ValueId input : graph.inputs()) {
      if (graph.value(input).kind == opgate::Value::Kind::input) unwritten.insert(input);
    }
  }
};

Graph::Graph(const Context& context) : state_(new State{context}) {}

Value Graph::input(const TensorSpec& spec) const {
  return state_->add_input(desc_of(spec), opgate::Value::Kind::input);
}

Value Graph::constant(const TensorSpec& spec, HostData values) const {
  const TensorDesc desc = desc_of(spec);
  Bytes storage = storage_of(desc, values);
  const Value value = state_->add_input(desc, opgate::Value::Kind::constant);
  state_->constants[state_->tensor(value)] = std::move(storage);
  return value;
}

Value Graph::add(Datum datum) const {
  if (const auto* members = std::get_if<std::vector<Value>>(&datum)) {
    for (const Value member : *members) state_->datum(member);
  }
  return state_->add(std::move(datum));
}

Value Graph::call(const std::string& op, const std::vector<Value>& arguments,
                  const CallOptions& options) const {
  opgate::Graph& graph = state_->unprepared();
  std::vector<Value> results;
  try {
    NodeSpec spec{
        .op = &find_op(op), .attrs = attrs_of(options.attributes), .kernel = {.name = options.kernel}};
    spec.outputs.assign(spec.op->output_count(spec.attrs),
                        {.layout = parse_layout(options.layout), .layout_is_default = true});
    state_->take_arguments(arguments, spec);
    for (const ValueId output : graph.add_node(std::move(spec))) results.push_back(state_->add(output));
  } catch (const Error& error) {
    fail("node {}: {}", graph.nodes().size(), error.what());
  }
  return results.size() == 1 ? results.front() : add(results);
}

void Graph::output(Value value) const {
  opgate::Graph& graph = state_->unprepared();
  if (const auto* members = state_->list(value)) {
    for (const Value member : *members) output(member);
  } else if (state_->outputs.insert(state_->tensor(value)).second) {
    graph.add_output(state_->tensor(value));
  }
}

void Graph::set_slot(Value tensor, int slot) const {
  state_->unprepared().set_slot(state_->tensor(tensor), slot);
}

bool Graph::is_tensor(Value value) const { return state_->datum(value) == nullptr; }

Datum Graph::get(Value value) const {
  if (is_tensor(value)) fail("value {} is a tensor: use read", value.index);
  return *state_->datum(value);
}

Shape Graph::shape(Value tensor) const { return state_->graph.value(state_->tensor(tensor)).desc.shape; }

void Graph::prepare() const {
  std::unique_ptr<Executable> executable = backend_of(state_->context).prepare(state_->unprepared(), {});
  for (const auto& [constant, storage] : state_->constants) executable->write(constant, storage);
  state_->constants.clear();
  state_->forget_inputs();
  state_->executable = std::move(executable);
}

void Graph::write(Value input, HostData values) const {
  const ValueId id = state_->tensor(input);
  const opgate::Value& value = state_->graph.value(id);
  if (value.kind != opgate::Value::Kind::input) fail("value {} is not an input", input.index);
  state_->prepared().write(id, storage_of(value.desc, values));
  state_->unwritten.erase(id);
}

double Graph::run() const {
  Executable& executable = state_->prepared();
  if (!state_->unwritten.empty())
    fail("the input {} has not been written", state_->graph.value(*state_->unwritten.begin()).name);
  return executable.run().microseconds;
}

std::vector<std::byte> Graph::read_bytes(Value output, size_t width) const {
  const ValueId id = state_->tensor(output);
  if (!state_->outputs.contains(id))
    fail("value {} is not an output, so its memory may have been reused", output.index);
  const TensorDesc& desc = state_->graph.value(id).desc;
  Bytes storage(desc.storage_bytes());
  state_->prepared().read(id, storage);
  return dense_values(desc, storage, width);
}

void Graph::resize(const std::map<Value, Shape>& shapes) const {
  std::map<ValueId, Shape> by_id;
  for (const auto& [value, shape] : shapes) by_id[state_->tensor(value)] = shape;
  opgate::Graph resized = state_->graph.resized(by_id);
  if (state_->executable) state_->executable->resize(resized);
  state_->graph = std::move(resized);
  state_->forget_inputs();
}

}  // namespace opgate::runtime
