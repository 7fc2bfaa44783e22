#include "harness/import/pte/write_cases.hpp"
#include "harness/cases/catalog.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "harness/cases/fields.hpp"
#include "harness/cases/numbers.hpp"
#include "harness/import/importer.hpp"
#include "ops/tensor/storage.hpp"

namespace opgate::pte {
namespace {

void set_layout(Json& json, const TensorDesc& desc) {
  if (desc.layout != Layout{}) json.set("layout", cases::layout_json(desc.layout));
}

void set_type(Json& json, const Value& value) {
  json.set("shape", value.desc.shape).set("dtype", value.desc.format().name);
  set_layout(json, value.desc);
  if (value.kind == Value::Kind::constant) json.set("constant", true);
}

void set_data(Json& json, const Tensor& tensor) {
  Json::Array data;
  for (int64_t index = 0; index < tensor.numel(); ++index) {
    data.push_back(tensor.dtype() == DType::boolean
                       ? Json(tensor.bits(index) != 0)
                       : cases::number_json(cases::element_value(tensor, index)));
  }
  json.set("data", std::move(data));
}

void set_call(Json& json, const Node& node) {
  json.set("op", node.spec.op->name);
  if (!node.spec.attrs.entries().empty()) json.set("attrs", cases::attrs_json(node.spec.attrs));
}

Json with_request(Json json, const Node& node, size_t output) {
  if (output < node.spec.outputs.size() && node.spec.outputs[output].dtype)
    json.set("dtype", name(node.call.out(output).dtype));
  set_layout(json, node.call.out(output));
  return json;
}

Json node_entry(const ResizableGraph& model, const Node& node) {
  Json json;
  set_call(json, node);
  Json::Array inputs;
  for (const std::optional<ValueId> input : node.spec.inputs)
    inputs.push_back(input ? Json(model.graph.value(*input).name) : Json());
  Json::Array outputs;
  for (const ValueId output : node.outputs) {
    const std::string& own = model.graph.value(output).name;
    const Json named = Json::Object{{"name", own}};
    const Json full = with_request(named, node, outputs.size());
    outputs.push_back(full == named ? Json(own) : full);
  }
  json.set("inputs", std::move(inputs)).set("outputs", std::move(outputs)).set("module", node.spec.module);
  const std::map<Resize, Attrs>& resized = node.spec.resized_attrs;
  Json::Array steps;
  for (const Resize& step : model.steps)
    steps.push_back(cases::attrs_json(resized.contains(step) ? resized.at(step) : Attrs{}));
  if (!resized.empty()) json.set("resize", std::move(steps));
  return json;
}

/// What the ops that read an integer value demand of it.
struct Demand {
  std::optional<Domain> range;
  bool is_written_to = false;  ///< It says where an op writes, so its elements must differ.
};

/// Follows indices back to the graph's inputs, which an op's own default fill does not.
std::vector<Demand> integer_demands(const Graph& graph) {
  static const std::set<std::string> kWriters{"index_put", "scatter", "set_rows", "update_cache"};
  std::vector<Demand> demands(graph.values().size());
  for (const Node& node : std::views::reverse(graph.nodes())) {
    const Op& op = *node.call.op;
    const Demand later = demands[node.outputs.at(0)];
    for (size_t operand = 0; operand < node.call.inputs.size(); ++operand) {
      if (!node.call.has(operand) || !is_integer(node.call.in(operand).dtype)) continue;
      Demand own = later;
      if (const Domain domain = input_domain(node.call, operand); domain.required) {
        own = {Domain{std::max(domain.min, 0.0), domain.max}, kWriters.contains(op.name)};
      } else if (own.range && op.family != "movement" && op.name != "cast") {
        // Nothing says which values give valid indices after arithmetic. The smallest are the likeliest to.
        own.range = Domain{0, std::min(own.range->max, 1.0)};
      }
      Demand& demand = demands[node.spec.inputs[operand].value()];
      demand.is_written_to = demand.is_written_to || own.is_written_to;
      if (own.range && (!demand.range || own.range->max < demand.range->max)) demand.range = own.range;
    }
  }
  return demands;
}

Json input_fill(const Value& value, const Origin& origin, const Demand& demand, const CaseData& data) {
  if (is_float(value.desc.dtype)) return "normal";
  if (!is_integer(value.desc.dtype)) return "uniform";
  if (origin.is_pinned && value.desc.numel() > 0)
    return Json::Object{{"kind", "iota"},
                        {"start", data.input_values(origin.method_input.value(), value.desc).integer(0)}};
  if (demand.is_written_to) return "iota";
  if (!demand.range || demand.range->max < demand.range->min) return "uniform";
  return Json::Object{
      {"kind", "uniform"},
      {"min", cases::number_json(demand.range->min)},
      {"max", cases::number_json(std::min<WideFloat>(demand.range->max, highest_integer(value.desc.dtype)))}};
}

/// docs/models.md gives the reasons for these two shares.
double golden_tolerance_for(const Graph& graph) {
  const auto is_narrow = [](const Value& value) {
    return is_float(value.desc.dtype) && size_of(value.desc.dtype) < 4;
  };
  // The exporter removes a `quantize` that it can't fuse, and may leave only the weight's `dequantize`.
  const auto rounds_activations = [](const Node& node) {
    return node.call.op->name.find("quantize_") != std::string::npos ||
           node.call.op->name == "dynamic_quantized_linear";
  };
  return std::ranges::any_of(graph.values(), is_narrow) ||
                 std::ranges::any_of(graph.nodes(), rounds_activations)
             ? 0.025
             : 0.001;
}

Json resize_steps(const ResizableGraph& model, const std::set<ValueId>& resized) {
  Json::Array steps;
  for (const Resize& shapes : model.steps) {
    Json& step = steps.emplace_back(Json::Object{});
    for (const ValueId id : resized) {
      const Value& value = model.graph.value(id);
      step.set(value.name, shapes.contains(id) ? shapes.at(id) : value.desc.shape);
    }
  }
  return steps;
}

/// A node alone. A constant of one element keeps its value, because it is an exponent, a divisor or a scale.
Json single_call(const Draft& draft, const Node& node) {
  Json json;
  set_call(json, node);
  Json::Array inputs(node.spec.inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    const std::optional<ValueId> id = node.spec.inputs[index];
    if (!id) continue;
    const Value& value = draft.graph().value(*id);
    set_type(inputs[index], value);
    const auto origin = draft.origins().find(*id);
    if (origin == draft.origins().end() || value.desc.numel() != 1) continue;
    if (origin->second.values) set_data(inputs[index], *origin->second.values);
    if (origin->second.region)
      set_data(inputs[index], gather({value.desc.dtype, value.desc.shape}, origin->second.region->bytes));
  }
  Json::Array outputs;
  for (size_t index = 0; index < node.outputs.size(); ++index)
    outputs.push_back(with_request(Json::Object{}, node, index));
  return json.set("inputs", std::move(inputs)).set("outputs", std::move(outputs));
}

}  // namespace

Json graph_case(const std::string& name, const Draft& draft, const ResizableGraph& model,
                const CaseData& data) {
  const Graph& graph = model.graph;
  std::set<ValueId> resized;
  for (const Resize& step : model.steps) {
    for (const auto& [id, shape] : step) resized.insert(id);
  }
  const std::vector<Demand> demands = integer_demands(graph);
  std::map<std::string_view, std::string> paths;
  Json::Array inputs;
  for (const auto& [id, origin] : draft.origins()) {
    const Value& value = graph.value(id);
    Json& json = inputs.emplace_back(Json::Object{{"name", value.name}});
    set_type(json, value);
    const bool has_file = origin.method_input && data.inputs.contains(*origin.method_input);
    if (has_file) json.set("file", data.inputs.at(*origin.method_input));
    if (origin.method_input && (!has_file || resized.contains(id)))
      json.set("fill", input_fill(value, origin, demands[id], data));
    if (origin.values) set_data(json, *origin.values);
    if (origin.is_zero) json.set("fill", Json::Object{{"kind", "constant"}, {"value", 0}});
    if (const std::optional<Region>& region = origin.region; region && value.desc.numel() > 0) {
      if (!paths.contains(region->path)) paths[region->path] = path_from(data.out, std::string(region->path));
      json.set("file", paths.at(region->path)).set("byte_offset", region->offset);
    }
  }
  Json::Array nodes;
  for (const Node& node : graph.nodes()) nodes.push_back(node_entry(model, node));
  Json::Array outputs;
  for (const ValueId id : graph.outputs()) {
    Json json = Json::Object{{"name", graph.value(id).name}};
    if (outputs.size() < data.goldens.size()) json.set("file", data.goldens[outputs.size()]);
    outputs.push_back(std::move(json));
  }
  Json json = Json::Object{{"name", name}, {"tags", Json::Array{kModelTag}}};
  if (!data.goldens.empty()) json.set("golden_tolerance", golden_tolerance_for(graph));
  json.set("inputs", std::move(inputs)).set("nodes", std::move(nodes)).set("outputs", std::move(outputs));
  if (!model.steps.empty()) json.set("resize", resize_steps(model, resized));
  return json;
}

void DistinctOps::add(const Draft& draft, const std::string& method) {
  for (const Node& node : draft.graph().nodes()) {
    Json call = single_call(draft, node);
    const auto [known, is_new] = by_text_.try_emplace(dump_json(call), distinct_.size());
    if (is_new) {
      const Shape& shape = node.call.out().shape;
      std::string name = fmt::format("{}/{}/{}", prefix_, node.spec.op->name,
                                     shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x")));
      if (const int count = ++name_counts_[name]; count > 1) name += fmt::format("-{}", count);
      distinct_.push_back({name, std::move(call), fmt::format("method {}, {}", method, node.spec.module)});
    }
    ++distinct_[known->second].uses;
  }
}

Json::Array DistinctOps::cases() const {
  Json::Array all;
  for (const Distinct& distinct : distinct_) {
    const std::string count = distinct.uses == 1 ? "once" : fmt::format("{} times", distinct.uses);
    Json& json = all.emplace_back(Json::Object{
        {"name", distinct.name},
        {"description", fmt::format("The model has this call {}, first in {}", count, distinct.first_place)},
        {"tags", Json::Array{"op"}}});
    for (const auto& [key, value] : *distinct.call.get_if<Json::Object>()) json.set(key, value);
  }
  return all;
}

}  // namespace opgate::pte
