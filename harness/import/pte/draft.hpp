#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "harness/import/pte/program.hpp"
#include "ops/graph/graph.hpp"
#include "ops/tensor/tensor.hpp"

namespace opgate::pte {

/// Where an input of the graph gets its values. At most one of the first four members is set.
struct Origin {
  std::optional<Region> region;
  std::optional<Tensor> values;
  std::optional<size_t> method_input;  ///< Its position among the method's inputs.
  bool is_zero = false;
  bool is_pinned = false;  ///< The graph is right only for these values, because it took a size from them.
};

/// Gives the values of a method's input at the given shape, or throws Error.
using InputValues = std::function<Tensor(size_t method_input, const TensorDesc&)>;

/// The graph of a method while it is being built. Every value has a name of its own. Each function throws
/// Error for what opgate does not accept.
class Draft {
 public:
  explicit Draft(InputValues input_values) : input_values_(std::move(input_values)) {}

  const Graph& graph() const { return graph_; }
  /// One for each of the graph's inputs.
  const std::map<ValueId, Origin>& origins() const { return origins_; }
  /// A copy, because adding a value moves the others.
  TensorDesc desc(ValueId value) const { return graph_.value(value).desc; }
  /// The nodes that are added from now on get this as their module path.
  void set_module(std::string module) { module_ = std::move(module); }

  ValueId add_input(Value value, Origin origin);
  /// The tensor must have `data`. The same bytes with the same desc give the same value.
  ValueId add_constant(const DeclaredTensor& tensor);
  ValueId add_constant(Tensor values);
  std::vector<ValueId> add_node(NodeSpec spec);
  /// Adds a node, and returns its first output.
  ValueId add(std::string_view op, std::vector<std::optional<ValueId>> inputs, Attrs attrs = {},
              const Layout& layout = {});
  void add_output(ValueId value);

  /// The value in the dtype and layout of `declared`. It adds a node if they differ, or if `always`.
  ValueId convert(ValueId value, const DeclaredTensor& declared, bool always = false);
  /// The value in this dtype, and in its own layout if that can hold the dtype.
  ValueId cast(ValueId value, DType dtype);

  /// Computes a value with the references, for a size or a branch that depends on it. This pins the inputs
  /// that it depends on.
  Tensor compute(ValueId value);

 private:
  std::string unique_name(const std::string& wanted, ValueId id);
  Tensor values_of_input(ValueId value);

  InputValues input_values_;
  Graph graph_;
  std::map<ValueId, Origin> origins_;
  std::map<std::tuple<const std::byte*, std::string, Shape>, ValueId> constants_;
  std::map<ValueId, Tensor> computed_;
  std::set<std::string> names_;
  std::string module_;
  double work_ = 0;
};

/// `layout` if a tensor of this dtype and rank can have it, and otherwise `contiguous`.
Layout fitting_layout(const Layout& layout, DType dtype, size_t rank);

}  // namespace opgate::pte
