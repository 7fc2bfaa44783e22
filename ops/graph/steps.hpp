#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "ops/graph/graph.hpp"

namespace opgate {

/// Collects the steps of one call of a named composite op. The steps may depend on the call's attributes,
/// on its shapes and dtypes, and on which of its inputs are present.
class Steps {
 public:
  using Inputs = std::vector<std::optional<ValueId>>;

  /// The call must outlive this object.
  explicit Steps(const Call& call);

  /// The call may have no outputs yet.
  const Call& call() const { return call_; }
  const Attrs& attrs() const { return call_.attrs; }
  bool has(size_t input) const { return call_.has(input); }
  /// The input must be present.
  ValueId in(size_t input) const { return optional(input).value(); }
  std::optional<ValueId> optional(size_t input) const;

  Shape shape(ValueId value) const { return graph_.value(value).desc.shape; }
  DType dtype(ValueId value) const { return graph_.value(value).desc.dtype; }

  /// Adds a step, and returns its first output. Throws Error if the step's op does not accept the call.
  ValueId add(std::string_view op, Inputs inputs, Attrs attrs = {});
  /// The same, but it returns all the outputs.
  std::vector<ValueId> add_all(std::string_view op, Inputs inputs, Attrs attrs = {});
  std::vector<ValueId> add_all(const Op& op, Inputs inputs, Attrs attrs = {});

  /// A constant that broadcasts to `like`, and does not change the dtype of a result. It is not rounded to a
  /// 16-bit dtype.
  ValueId number(const AttrValue& value, ValueId like);
  bool is_number(ValueId value) const { return numbers_.contains(value); }

  const Graph& graph() const { return graph_; }

 private:
  const Call& call_;
  Graph graph_;
  Inputs inputs_;
  std::set<ValueId> numbers_;
};

/// Adds a call's steps, and returns its outputs. It throws Error for a call that the op forbids.
using StepsFunction = std::function<std::vector<ValueId>(Steps&)>;

/// Makes `op` a composite op that has a name of its own, and stays one node in every graph. This fills in
/// `infer`, `reference`, `domain`, `exact_fill` and `flops` where they are empty. The op also gets the
/// built-in kernel "steps", which runs the kernels of its steps in turn. Call this before `register_kernels`.
void define_by_steps(Op& op, StepsFunction steps);

/// The steps of a call, as a kernel may run them. The graph's inputs are the call's inputs that are present,
/// and its outputs are distinct, and have the descs of the call's outputs. A float that one step computes for
/// another has at least 32 bits, so a narrow dtype rounds only the results.
Graph graph_of_steps(const Call& call);

}  // namespace opgate
