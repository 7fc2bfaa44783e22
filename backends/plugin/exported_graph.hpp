#pragma once

#include <deque>
#include <span>
#include <vector>

#include "backends/backend.hpp"
#include "backends/include/opgate/plugin.h"

namespace opgate::plugin {

DLDataType dlpack_type(DType dtype);

/// The OPGATE_LAYOUT_ flags that a buffer needs.
uint32_t layout_flags(const TensorDesc& desc);

/// A graph in the plugin's C types, with host memory for every value. Its pointers stay valid for as long as
/// it exists.
class ExportedGraph {
 public:
  ExportedGraph(Graph graph, const Guards& guards);
  ExportedGraph(const ExportedGraph&) = delete;
  ExportedGraph& operator=(const ExportedGraph&) = delete;

  const Graph& graph() const { return graph_; }
  const OpgateGraph& exported() const { return exported_; }
  /// The value's storage, with its guards.
  std::span<std::byte> memory(ValueId value) const { return host_values_.at(value).memory; }

 private:
  struct HostValue {
    Bytes block;
    std::span<std::byte> memory;
    Shape shape;
    Strides strides;
  };
  struct Lists {
    std::vector<OpgateAttr> attrs;
    std::vector<const OpgateValue*> inputs;
    std::vector<const OpgateValue*> outputs;
  };

  void add_value(const Value& value, const Guards& guards);
  void add_node(const Node& node);
  OpgateAttr export_attr(const Attrs::Entry& entry);

  Graph graph_;
  std::deque<HostValue> host_values_;
  std::deque<Lists> lists_;
  std::deque<std::pair<std::vector<int64_t>, std::vector<double>>> numbers_;
  std::vector<OpgateValue> values_;
  std::vector<OpgateNode> nodes_;
  OpgateGraph exported_{};
};

}  // namespace opgate::plugin
