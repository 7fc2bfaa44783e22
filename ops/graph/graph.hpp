#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ops/graph/op.hpp"

namespace opgate {

/// An index into `Graph::values()`.
using ValueId = size_t;

/// A tensor of a graph. Each is written once: assigning a name again makes a new value.
struct Value {
  enum class Kind : uint8_t {
    input,
    constant,  ///< An input that is uploaded and packed once, before execution.
    computed,
  };

  std::string name;
  TensorDesc desc;
  Kind kind = Kind::computed;
  /// Tensors with the same slot share memory, even if their lifetimes overlap. Without a slot the planner
  /// decides, and it never reuses the memory of an input or an output.
  std::optional<int> slot;
};

// A graph only passes these on to the backend.
struct Kernel;
struct SourceEdit;

/// Which kernel runs a node. If it is empty, the op's first suitable built-in kernel is used.
struct KernelChoice {
  std::string name;  ///< A built-in variant.
  std::vector<int64_t> workgroup;
  std::shared_ptr<const Kernel> user;      ///< A user's kernel, which replaces the built-in ones.
  std::shared_ptr<const SourceEdit> edit;  ///< Applied to the kernel's shaders.

  bool empty() const { return name.empty() && !user; }
};

/// The new shapes of the inputs that a resize changes.
using Resize = std::map<ValueId, Shape>;

/// A node as it was specified, before inference.
struct NodeSpec {
  const Op* op = nullptr;
  Attrs attrs;
  std::vector<std::optional<ValueId>> inputs;
  std::vector<OutputRequest> outputs;
  std::vector<std::string> output_names;  ///< Need not name all outputs.
  KernelChoice kernel;
  std::string module;  ///< Its place in the model that it came from, such as "features.3.conv". May be empty.
  /// Attributes that hold sizes, such as the shape of a `reshape`, and their values after each resize.
  std::map<Resize, Attrs> resized_attrs;
};

struct Node {
  NodeSpec spec;
  Call call;  ///< At the graph's present shapes.
  std::vector<ValueId> outputs;
};

/// Ops over tensors, in the order in which they run. It holds no data and no device memory.
class Graph {
 public:
  /// Throws Error if the desc is not valid.
  ValueId add_input(Value value);
  /// Infers the node's outputs and returns them. Throws Error.
  std::vector<ValueId> add_node(NodeSpec spec);
  void add_output(ValueId value) { outputs_.push_back(value); }

  void set_kernel(size_t node, KernelChoice kernel) { nodes_[node].spec.kernel = std::move(kernel); }
  void set_resized_attrs(size_t node, const Resize& shapes, Attrs attrs) {
    nodes_[node].spec.resized_attrs[shapes] = std::move(attrs);
  }
  void set_slot(ValueId value, int slot) { values_[value].slot = slot; }

  const std::vector<Value>& values() const { return values_; }
  const Value& value(ValueId id) const { return values_[id]; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<ValueId>& inputs() const { return inputs_; }
  const std::vector<ValueId>& outputs() const { return outputs_; }

  /// A copy of the graph, with the same ids, in which some inputs have new shapes and the rest is inferred
  /// again. Throws Error, naming the node that does not accept the new shapes.
  Graph resized(const Resize& shapes) const;

  /// A graph of only this node. Its inputs are the node's distinct inputs, in order of first use. Its outputs
  /// are all of the node's outputs.
  Graph isolated(size_t node) const;

  /// "node 2 (add)", or with a module path "node 2 (add, layers.0.mlp)".
  std::string describe(size_t node) const;

 private:
  std::vector<std::optional<TensorDesc>> input_descs(const NodeSpec& spec) const;
  Call infer(const NodeSpec& spec) const;

  std::vector<Value> values_;
  std::vector<Node> nodes_;
  std::vector<ValueId> inputs_;
  std::vector<ValueId> outputs_;
};

}  // namespace opgate
