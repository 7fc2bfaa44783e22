#pragma once

#include <deque>
#include <span>
#include <vector>

#include "backends/backend.hpp"
#include "backends/include/opgate/plugin.h"
#include "backends/plugin/declared_formats.hpp"

namespace opgate::plugin {

DLDataType dlpack_type(DType dtype);

/// The OPGATE_LAYOUT_ flags that a buffer needs.
uint32_t layout_flags(const TensorDesc& desc);

/// A graph in the plugin's C types, with host memory for every value. Its pointers stay valid for as long as
/// it exists.
class ExportedGraph {
 public:
  /// Throws Unsupported if the graph needs more than the interface of this version, or another format.
  ExportedGraph(Graph graph, const Guards& guards, uint32_t version, const DeclaredFormats& formats);
  ExportedGraph(const ExportedGraph&) = delete;
  ExportedGraph& operator=(const ExportedGraph&) = delete;

  const Graph& graph() const { return graph_; }
  const OpgateGraph& exported() const { return exported_.graph; }
  /// The value's storage, with its guards.
  std::span<std::byte> memory(ValueId value) const { return host_values_.at(value).memory; }
  /// From now on the output is in the memory of the input, which has the same size.
  void share_memory(ValueId output, ValueId input);

 private:
  struct HostValue {
    Bytes block;
    std::span<std::byte> memory;
    Shape shape;
    Strides strides;
  };
  struct Lists {
    Attrs known_attrs;
    std::vector<OpgateAttr> attrs;
    std::vector<const OpgateValue*> inputs;
    std::vector<const OpgateValue*> outputs;
  };

  void add_value(const Value& value, const Guards& guards, const OpgateFormat* format);
  void add_node(const Node& node, uint32_t version);
  OpgateAttr export_attr(const Attrs::Entry& entry);

  Graph graph_;
  std::deque<HostValue> host_values_;
  std::deque<Lists> lists_;
  std::deque<std::pair<std::vector<int64_t>, std::vector<double>>> numbers_;
  std::vector<OpgateValue> values_;
  std::vector<OpgateMemory> memories_;
  std::vector<OpgateNode> nodes_;
  OpgateGraph2 exported_{};
};

}  // namespace opgate::plugin
