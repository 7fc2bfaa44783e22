#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "harness/import/pte/draft.hpp"

namespace opgate::pte {

/// What a value of the program holds at some point of its run. With no member set, it is None.
struct Held {
  AttrValue plain;
  bool is_computed = false;  ///< `plain` was computed from sizes or values, so a resize may change it.
  std::optional<ValueId> value;
  /// A constant joins the graph only when an op reads it, because the op decides what its bytes mean.
  std::optional<DeclaredTensor> constant;
  std::optional<std::vector<Held>> list;

  bool is_tensor() const { return value || constant; }
  bool is_none() const { return plain.index() == 0 && !is_tensor() && !list; }
};

/// These throw Error unless `held` is of the kind asked for. A number may be stored as any kind of number,
/// because the exporter keeps one value for both 1 and 1.0.
double real_of(const Held& held);
int64_t integer_of(const Held& held);
ValueId tensor_of(const Held& held, Draft& draft);
/// The value of a number, a text, or a list of numbers.
AttrValue plain_of(const Held& held);

using Inputs = std::vector<std::optional<ValueId>>;

/// One call of the program, while it is turned into nodes. Each function throws Error if the call does not
/// have what it asks for.
struct Site {
  Draft& draft;
  const OpName& op;
  std::vector<Held> args;
  std::vector<const Item*> declared;  ///< The call's results, as the program declares them.
  std::vector<std::optional<Held>> results;
  /// The new values of the arguments that the call changes in place, by their positions.
  std::vector<std::pair<size_t, ValueId>> updates;

  /// An argument that the call lacks is None.
  const Held& arg(size_t index) const;
  bool has(size_t index) const { return !arg(index).is_none(); }
  double real(size_t index) const { return real_of(arg(index)); }
  int64_t integer(size_t index) const { return integer_of(arg(index)); }
  Shape integers(size_t index) const;
  ValueId tensor(size_t index) const { return tensor_of(arg(index), draft); }
  std::optional<ValueId> optional_tensor(size_t index) const;
  /// A list of tensors, in which None is allowed.
  Inputs tensors(size_t index) const;
  /// The dtype and shape of a tensor. A constant does not join the graph for this.
  TensorDesc desc(size_t index) const;
  /// A tensor as it is, or a number as a tensor of rank 0 and of this dtype.
  ValueId tensor_or_number(const Held& held, DType dtype) const;

  const DeclaredTensor& output(size_t index = 0) const;

  /// Adds a node whose result the call needs for a later node. It gets the layout of the call's first output.
  ValueId step(std::string_view name, Inputs inputs, Attrs attrs = {}) const;
  /// Adds a node whose outputs are the call's results from `first` on, in their declared dtypes and layouts.
  /// Returns all the node's outputs.
  std::vector<ValueId> finish(std::string_view name, Inputs inputs, Attrs attrs = {}, size_t first = 0);
  void give(Held result, size_t index = 0);
};

}  // namespace opgate::pte
