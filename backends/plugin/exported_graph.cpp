#include "backends/plugin/exported_graph.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "backends/plugin/version1.hpp"

namespace opgate::plugin {
namespace {

constexpr size_t kDataAlignment = 256;

/// Gives zero for NaN, and for a value outside the range of int64_t.
int64_t truncated(double value) { return std::abs(value) < 0x1p63 ? static_cast<int64_t>(value) : 0; }

}  // namespace

DLDataType dlpack_type(DType dtype) {
  uint8_t code = is_float(dtype) ? kDLFloat : is_signed_integer(dtype) ? kDLInt : kDLUInt;
  if (dtype == DType::bf16) code = kDLBfloat;
  if (dtype == DType::boolean) code = OPGATE_DL_BOOL;
  return {code, static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

uint32_t layout_flags(const TensorDesc& desc) {
  if (desc.numel() == 0) return 0;
  uint32_t flags = desc.layout.offset != 0 ? OPGATE_LAYOUT_OFFSET : 0;
  const Strides strides = desc.strides();
  std::vector<std::pair<int64_t, int64_t>> steps;  // Stride and size, innermost dim first.
  for (size_t dim = strides.size(); dim-- > 0;) {
    if (desc.shape[dim] > 1) steps.emplace_back(strides[dim], desc.shape[dim]);
  }
  if (!std::ranges::is_sorted(steps)) flags |= OPGATE_LAYOUT_PERMUTED;
  std::ranges::sort(steps);
  int64_t reach = 1;
  for (const auto& [stride, size] : steps) {
    if (stride != reach) flags |= stride > reach ? OPGATE_LAYOUT_GAPS : OPGATE_LAYOUT_OVERLAP;
    reach += stride * (size - 1);
  }
  return flags;
}

ExportedGraph::ExportedGraph(Graph graph, const Guards& guards, uint32_t version,
                             const DeclaredFormats& formats)
    : graph_(std::move(graph)) {
  for (const Value& value : graph_.values()) {
    if (version == OPGATE_PLUGIN_VERSION) check_version1_dtype(value.desc);
    add_value(value, guards, formats.find(value.desc));
  }
  for (const ValueId output : graph_.outputs()) {
    if (values_[output].role == OPGATE_INTERMEDIATE) values_[output].role = OPGATE_OUTPUT;
  }
  for (const Node& node : graph_.nodes()) add_node(node, version);
  exported_ = {{values_.size(), values_.data(), nodes_.size(), nodes_.data()}, memories_.data()};
}

void ExportedGraph::share_memory(ValueId output, ValueId input) {
  host_values_.at(output).memory = host_values_.at(input).memory;
  values_.at(output).tensor.data = values_.at(input).tensor.data;
}

void ExportedGraph::add_value(const Value& value, const Guards& guards, const OpgateFormat* format) {
  const TensorDesc& desc = value.desc;
  const size_t bytes = guards.before + desc.storage_bytes() + guards.after;
  HostValue& host = host_values_.emplace_back(
      HostValue{Bytes(bytes + kDataAlignment, std::byte{0xff}), {}, desc.shape, desc.strides()});
  void* start = host.block.data();
  size_t room = host.block.size();
  host.memory = {static_cast<std::byte*>(std::align(kDataAlignment, bytes, start, room)), bytes};
  // So that the pointers are not null at rank 0.
  host.shape.push_back(1);
  host.strides.push_back(1);

  const bool empty = desc.numel() == 0;  // DLPack asks for null data then.
  const size_t offset = empty || desc.layout.offset == 0 ? 0 : desc.format().bytes_for(desc.layout.offset);
  memories_.push_back({format, desc.storage_bytes(), guards.before, guards.after});
  constexpr std::array kRoles{OPGATE_INPUT, OPGATE_CONSTANT, OPGATE_INTERMEDIATE};
  values_.push_back(
      {value.name.c_str(),
       kRoles.at(static_cast<size_t>(value.kind)),
       {.data = empty ? nullptr : host.memory.data() + guards.before,
        .device = {kDLCPU, 0},
        .ndim = static_cast<int>(desc.rank()),
        .dtype = format != nullptr ? DLDataType{OPGATE_DL_FORMAT, 0, 1} : dlpack_type(desc.dtype),
        .shape = host.shape.data(),
        .strides = host.strides.data(),
        .byte_offset = offset}});
}

void ExportedGraph::add_node(const Node& node, uint32_t version) {
  Lists& lists = lists_.emplace_back();
  lists.known_attrs = version == OPGATE_PLUGIN_VERSION ? version1_attrs(node.call) : node.call.attrs;
  for (const Attrs::Entry& entry : lists.known_attrs.entries()) lists.attrs.push_back(export_attr(entry));
  for (const auto& input : node.spec.inputs) lists.inputs.push_back(input ? &values_[*input] : nullptr);
  for (const ValueId output : node.outputs) lists.outputs.push_back(&values_[output]);
  nodes_.push_back({node.call.op->name.c_str(), lists.attrs.size(), lists.attrs.data(), lists.inputs.size(),
                    lists.inputs.data(), lists.outputs.size(), lists.outputs.data()});
}

OpgateAttr ExportedGraph::export_attr(const Attrs::Entry& entry) {
  OpgateAttr attr{.name = entry.first.c_str(), .kind = OPGATE_ATTR_NONE, .text = ""};
  auto& numbers = numbers_.emplace_back();
  const auto add = [&]<class Number>(Number number) {
    numbers.first.push_back(std::is_integral_v<Number> ? static_cast<int64_t>(number) : truncated(number));
    numbers.second.push_back(static_cast<double>(number));
  };
  std::visit(
      [&]<class Held>(const Held& held) {
        if constexpr (std::is_same_v<Held, std::string>) {
          attr.kind = OPGATE_ATTR_TEXT;
          attr.text = held.c_str();
        } else if constexpr (std::is_arithmetic_v<Held>) {
          attr.kind = std::is_integral_v<Held> ? OPGATE_ATTR_INTEGERS : OPGATE_ATTR_REALS;
          add(held);
        } else if constexpr (!std::is_same_v<Held, std::monostate>) {
          attr.kind =
              std::is_integral_v<typename Held::value_type> ? OPGATE_ATTR_INTEGERS : OPGATE_ATTR_REALS;
          std::ranges::for_each(held, add);
        }
      },
      entry.second);
  attr.count = numbers.first.size();
  attr.integers = numbers.first.data();
  attr.reals = numbers.second.data();
  return attr;
}

}  // namespace opgate::plugin
