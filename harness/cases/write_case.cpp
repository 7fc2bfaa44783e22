#include <fmt/ranges.h>

#include <charconv>
#include <cmath>
#include <limits>
#include <set>

#include "harness/cases/case.hpp"
#include "harness/cases/fields.hpp"
#include "harness/cases/numbers.hpp"
#include "harness/cases/user_ops.hpp"
#include "ops/graph/composite.hpp"
#include "ops/tensor/float_format.hpp"
#include "ops/tensor/storage.hpp"

namespace opgate {
namespace {

Json element_json(const Tensor& tensor, int64_t index) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::boolean) return tensor.integer(index) != 0;
  if (!is_float(dtype)) return cases::number_json(cases::element_value(tensor, index));
  const double value = tensor.real(index);
  const std::string text = tensor.text(index);
  double brief = 0;
  std::from_chars(text.data(), text.data() + text.size(), brief);
  return value != 0 && round_to(dtype, brief) == value ? brief : value;
}

Json data_json(const Tensor& tensor) {
  Json::Array data;
  data.reserve(tensor.numel());
  for (int64_t index = 0; index < tensor.numel(); ++index) data.push_back(element_json(tensor, index));
  return data;
}

std::string hex_text(std::span<const std::byte> bytes) {
  const auto* digits = reinterpret_cast<const unsigned char*>(bytes.data());
  return fmt::format("{:02x}", fmt::join(digits, digits + bytes.size(), ""));
}

/// JSON has only one NaN.
bool has_unusual_nan(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return false;
  const uint64_t usual = encode_float(tensor.dtype(), std::numeric_limits<double>::quiet_NaN());
  for (int64_t index = 0; index < tensor.numel(); ++index) {
    if (tensor.bits(index) != usual && std::isnan(tensor.real(index))) return true;
  }
  return false;
}

/// Writes the values, or their bytes where the values alone would not give those.
void write_values(const Tensor& tensor, const ElementFormat& format, Json& json) {
  if (format.is_block() && !format.is_opaque() && !tensor.blocks().empty()) {
    json.set("hex", hex_text(format.encodes() ? stored_as(format, tensor).blocks() : tensor.blocks()));
  } else if (!format.is_block() && has_unusual_nan(tensor)) {
    json.set("hex", hex_text(tensor.bytes()));
  } else {
    json.set("data", data_json(tensor));
  }
}

class CaseWriter {
 public:
  CaseWriter(const Case& the_case, std::span<const Tensor> inputs)
      : case_(the_case), graph_(inline_composites(the_case.graph)), inputs_(inputs) {
    name_values();
  }

  Json write() const {
    Json json = Json::Object{{"name", case_.id}};
    if (Json::Array ops = cases::user_op_definitions(graph_); !ops.empty()) json.set("ops", std::move(ops));
    if (is_single_op()) {
      write_single_op(json);
    } else {
      write_graph(json);
    }
    if (!case_.resizes.empty()) json.set("resize", resizes_json());
    if (case_.tolerance) json.set("tolerance", cases::tolerance_json(*case_.tolerance));
    if (case_.golden_tolerance) json.set("golden_tolerance", *case_.golden_tolerance);
    if (case_.seed) json.set("seed", *case_.seed);
    if (case_.poison) json.set("poison", *case_.poison == Poison::nan ? "nan" : "huge");
    if (case_.repeat != 1) json.set("repeat", case_.repeat);
    if (case_.runs != 1) json.set("runs", case_.runs);
    return json;
  }

 private:
  /// Gives each value a name. A value is renamed if an earlier value with the same name is still needed.
  void name_values() {
    std::vector<ValueId> needed_until(graph_.values().size());
    for (const Node& node : graph_.nodes()) {
      for (const auto& input : node.spec.inputs) {
        if (input) needed_until[*input] = node.outputs.front();
      }
      for (const ValueId output : node.outputs) needed_until[output] = node.outputs.back() + 1;
    }
    for (const ValueId output : graph_.outputs()) needed_until[output] = graph_.values().size();
    std::map<std::string, ValueId> holders;
    for (ValueId id = 0; id < graph_.values().size(); ++id) {
      std::string name = graph_.value(id).name;
      const bool is_input = graph_.value(id).kind != Value::Kind::computed;
      const auto is_taken = [&] {
        return holders.contains(name) && (is_input || needed_until[holders[name]] > id);
      };
      while (name.empty() || is_taken()) name += fmt::format("_{}", id);
      holders[name] = id;
      names_.push_back(std::move(name));
    }
  }

  bool is_single_op() const {
    if (graph_.nodes().size() != 1) return false;
    const Node& node = graph_.nodes().front();
    if (!node.spec.resized_attrs.empty() && !case_.resizes.empty()) return false;
    std::vector<ValueId> operands;
    for (const auto& input : node.spec.inputs) {
      if (input) operands.push_back(*input);
    }
    return operands == graph_.inputs() && node.outputs == graph_.outputs();
  }

  Json named(ValueId id, const std::string& default_name) const {
    return names_[id] == default_name ? Json::Object{} : Json::Object{{"name", names_[id]}};
  }

  Json input_json(size_t index, const std::string& default_name) const {
    const ValueId id = graph_.inputs()[index];
    const TensorDesc& desc = graph_.value(id).desc;
    const Source& source = case_.sources[index];
    Json json = named(id, default_name);
    json.set("shape", desc.shape);
    const Tensor* data = !inputs_.empty() ? &inputs_[index] : source.data ? &*source.data : nullptr;
    json.set("dtype", desc.format().is_opaque() ? name(desc.dtype) : desc.format().name);
    if (desc.layout != Layout{}) json.set("layout", cases::layout_json(desc.layout));
    if (graph_.value(id).kind == Value::Kind::constant) json.set("constant", true);
    const auto resizes_it = [&](const Resize& shapes) { return shapes.contains(id); };
    if (data != nullptr && std::ranges::any_of(case_.resizes, resizes_it))
      json.set("fill", cases::fill_json(source.fill));
    if (data == nullptr) {
      if (Json fill = cases::fill_json(source.fill); fill != Json("uniform"))
        json.set("fill", std::move(fill));
      return json;
    }
    write_values(*data, desc.format(), json);
    if (desc.format().is_opaque()) {
      Json storage = Json::Object{{"format", desc.format().name}, {"hex", hex_text(data->blocks())}};
      if (source.storage_size_confirmed) storage.set("bytes", static_cast<uint64_t>(desc.storage_bytes()));
      json.set("storage", std::move(storage));
    }
    return json;
  }

  Json output_json(const Node& node, size_t index, const std::string& default_name) const {
    const TensorDesc& desc = node.call.out(index);
    Json json = named(node.outputs[index], default_name);
    if (!node.call.op->reference) json.set("shape", desc.shape);
    if (index < node.spec.outputs.size() && node.spec.outputs[index].dtype && !desc.format().is_foreign())
      json.set("dtype", desc.format().name);
    if (desc.layout != Layout{}) json.set("layout", cases::layout_json(desc.layout));
    return json;
  }

  Json with_golden(Json json, size_t output) const {
    if (output < case_.goldens.size() && case_.goldens[output])
      write_values(*case_.goldens[output], graph_.value(graph_.outputs()[output]).desc.format(), json);
    return json;
  }

  static void write_call(const Node& node, Json& json) {
    json.set("op", node.spec.op->name);
    if (!node.spec.attrs.entries().empty()) json.set("attrs", cases::attrs_json(node.spec.attrs));
    if (!node.spec.kernel.name.empty()) json.set("kernel", cases::kernel_json(node.spec.kernel));
  }

  void write_single_op(Json& json) const {
    const Node& node = graph_.nodes().front();
    write_call(node, json);
    Json::Array inputs;
    size_t present = 0;
    for (const auto& input : node.spec.inputs) {
      inputs.push_back(input ? input_json(present++, fmt::format("in{}", inputs.size())) : Json());
    }
    json.set("inputs", std::move(inputs));
    Json::Array outputs;
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      outputs.push_back(with_golden(output_json(node, index, fmt::format("out{}", index)), index));
    }
    while (!outputs.empty() && outputs.back() == Json(Json::Object{})) outputs.pop_back();
    if (!outputs.empty()) json.set("outputs", std::move(outputs));
  }

  Json node_json(const Node& node) const {
    Json json;
    write_call(node, json);
    if (!node.spec.module.empty()) json.set("module", node.spec.module);
    if (const auto& resized = node.spec.resized_attrs; !resized.empty() && !case_.resizes.empty()) {
      Json::Array steps;
      for (const Resize& shapes : case_.resizes)
        steps.push_back(cases::attrs_json(resized.contains(shapes) ? resized.at(shapes) : Attrs{}));
      json.set("resize", std::move(steps));
    }
    Json::Array inputs;
    for (const auto& input : node.spec.inputs) inputs.push_back(input ? Json(names_[*input]) : Json());
    json.set("inputs", std::move(inputs));
    Json::Array outputs;
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      Json output = output_json(node, index, "");
      outputs.push_back(output.get_if<Json::Object>()->size() == 1 ? Json(names_[node.outputs[index]])
                                                                   : output);
    }
    json.set("outputs", std::move(outputs));
    return json;
  }

  void write_graph(Json& json) const {
    Json::Array inputs;
    for (size_t index = 0; index < graph_.inputs().size(); ++index) inputs.push_back(input_json(index, ""));
    json.set("inputs", std::move(inputs));
    Json::Array nodes;
    for (const Node& node : graph_.nodes()) nodes.push_back(node_json(node));
    json.set("nodes", std::move(nodes));
    Json::Array outputs;
    for (const ValueId output : graph_.outputs())
      outputs.push_back(with_golden(named(output, ""), outputs.size()));
    json.set("outputs", std::move(outputs));
  }

  /// In a file, a step keeps the shapes of the step before it. So each step names every input that any step
  /// changes.
  Json resizes_json() const {
    std::set<ValueId> resized;
    for (const auto& shapes : case_.resizes) {
      for (const auto& entry : shapes) resized.insert(entry.first);
    }
    Json::Array steps;
    for (const auto& shapes : case_.resizes) {
      Json& step = steps.emplace_back(Json::Object{});
      for (const ValueId id : resized)
        step.set(names_[id], shapes.contains(id) ? shapes.at(id) : graph_.value(id).desc.shape);
    }
    return steps;
  }

  const Case& case_;
  Graph graph_;  ///< The op of a manifest's nodes has no name, so it is written as those nodes.
  std::span<const Tensor> inputs_;
  std::vector<std::string> names_;
};

}  // namespace

Json to_json(const Case& the_case, std::span<const Tensor> inputs) {
  return CaseWriter(the_case, inputs).write();
}

}  // namespace opgate
