#include "harness/import/pte/draft.hpp"

#include <algorithm>
#include <utility>

#include "ops/graph/evaluate_graph.hpp"
#include "ops/graph/registry.hpp"
#include "ops/tensor/storage.hpp"
#include "support/error.hpp"

namespace opgate::pte {
namespace {

/// Limits on what `compute` does for one graph, so that an import stays quick and small.
constexpr int64_t kMostComputedElements = int64_t{1} << 22;
constexpr double kMostComputedWork = 1e9;

}  // namespace

Layout fitting_layout(const Layout& layout, DType dtype, size_t rank) {
  const bool fits = layout.is_texture() ? rank <= 4 && size_of(dtype) <= 4
                                        : layout.order.empty() || layout.order.size() == rank;
  return fits ? layout : Layout{};
}

std::string Draft::unique_name(const std::string& wanted, ValueId id) {
  std::string name = wanted.empty() ? fmt::format("t{}", id) : wanted;
  // In a case file, a text that starts with $ names an axis of a sweep.
  if (name.starts_with('$')) name.insert(0, "_");
  while (!names_.insert(name).second) name += fmt::format("_{}", id);
  return name;
}

ValueId Draft::add_input(Value value, Origin origin) {
  const ValueId id = graph_.values().size();
  if (value.name.empty()) value.name = fmt::format("{}{}", origin.is_zero ? "state" : "constant", id);
  value.name = unique_name(value.name, id);
  graph_.add_input(std::move(value));
  origins_[id] = std::move(origin);
  return id;
}

ValueId Draft::add_constant(const DeclaredTensor& tensor) {
  const std::tuple key{tensor.data.value().bytes.data(), to_string(tensor.desc), tensor.data_order};
  if (const auto known = constants_.find(key); known != constants_.end()) return known->second;
  if (tensor.data_order.empty())
    return constants_[key] =
               add_input({tensor.name, tensor.desc, Value::Kind::constant}, {.region = tensor.data});
  // A case reads a file in row-major order, so it gets the dims in their stored order.
  TensorDesc stored{tensor.desc.dtype};
  Shape dims(tensor.data_order.size());
  for (const int64_t dim : tensor.data_order) {
    dims.at(dim) = stored.rank();
    stored.shape.push_back(tensor.desc.shape.at(dim));
  }
  const ValueId input = add_input({tensor.name, stored, Value::Kind::constant}, {.region = tensor.data});
  return constants_[key] = add("permute", {input}, {{"dims", dims}}, tensor.desc.layout);
}

ValueId Draft::add_constant(Tensor values) {
  const TensorDesc desc{values.dtype(), values.shape()};
  return add_input({"", desc, Value::Kind::constant}, {.values = std::move(values)});
}

std::vector<ValueId> Draft::add_node(NodeSpec spec) {
  spec.module = module_;
  spec.output_names.resize(std::max(spec.output_names.size(), spec.op->output_count(spec.attrs)));
  ValueId id = graph_.values().size();
  for (std::string& name : spec.output_names) name = unique_name(name, id++);
  return graph_.add_node(std::move(spec));
}

ValueId Draft::add(std::string_view op, std::vector<std::optional<ValueId>> inputs, Attrs attrs,
                   const Layout& layout) {
  return add_node({&find_op(op), std::move(attrs), std::move(inputs), {{.layout = layout}}}).at(0);
}

void Draft::add_output(ValueId value) {
  // A case's outputs must be distinct, and computed.
  if (origins_.contains(value) || std::ranges::count(graph_.outputs(), value) > 0)
    value = add("clone", {value});
  graph_.add_output(value);
}

ValueId Draft::convert(ValueId value, const DeclaredTensor& declared, bool always) {
  const TensorDesc from = desc(value);
  const DType dtype = declared.desc.dtype;
  const Layout layout = fitting_layout(declared.desc.layout, dtype, from.shape.size());
  if (!always && from.dtype == dtype && from.layout == layout) return value;
  NodeSpec spec{
      &find_op(from.dtype == dtype ? "clone" : "cast"), {}, {value}, {{.layout = layout}}, {declared.name}};
  if (from.dtype != dtype) spec.attrs.set("dtype", std::string(name(dtype)));
  return add_node(std::move(spec)).at(0);
}

ValueId Draft::cast(ValueId value, DType dtype) {
  return convert(value, {.desc = {dtype, {}, desc(value).layout}});
}

Tensor Draft::values_of_input(ValueId value) {
  Origin& origin = origins_.at(value);
  const TensorDesc type = desc(value);
  origin.is_pinned = true;
  if (origin.values) return *origin.values;
  if (origin.method_input) return input_values_(*origin.method_input, type);
  if (origin.is_zero) return {type.dtype, type.shape};
  if (!origin.region) fail("it needs the values of an unsupported op");
  Tensor tensor = gather({type.dtype, type.shape, {}, type.block_format}, origin.region->bytes);
  if (type.dtype == DType::boolean) {
    for (std::byte& flag : tensor.bytes()) flag = flag != std::byte{0} ? std::byte{1} : std::byte{0};
  }
  return tensor;
}

Tensor Draft::compute(ValueId value) {
  std::set<ValueId> needed{value};
  const auto is_missing = [&](ValueId id) { return needed.contains(id) && !computed_.contains(id); };
  std::vector<size_t> nodes;
  for (size_t index = graph_.nodes().size(); index-- > 0;) {
    const Node& node = graph_.nodes()[index];
    if (std::ranges::none_of(node.outputs, is_missing)) continue;
    nodes.push_back(index);
    work_ += flop_count(node.call);
    needed.insert(node.outputs.begin(), node.outputs.end());
    for (const std::optional<ValueId> input : node.spec.inputs) {
      if (input) needed.insert(*input);
    }
  }
  const auto is_large = [&](ValueId id) { return desc(id).numel() > kMostComputedElements; };
  if (work_ > kMostComputedWork || std::ranges::any_of(needed, is_large))
    fail("a size or a branch depends on values that are too costly to compute during an import");
  for (const ValueId id : needed) {
    if (origins_.contains(id) && is_missing(id)) computed_[id] = values_of_input(id);
  }
  std::ranges::reverse(nodes);
  for (const size_t index : nodes) {
    const Node& node = graph_.nodes()[index];
    std::vector<Tensor> inputs;
    std::set<ValueId> seen;
    for (const std::optional<ValueId> input : node.spec.inputs) {
      if (input && seen.insert(*input).second) inputs.push_back(computed_.at(*input));
    }
    const std::vector<Expected> outputs = expect_rounded(graph_.isolated(index), inputs, {});
    for (size_t output = 0; output < outputs.size(); ++output)
      computed_[node.outputs[output]] = outputs[output].rounded();
  }
  return computed_.at(value);
}

}  // namespace opgate::pte
