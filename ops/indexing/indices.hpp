#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ops/graph/op.hpp"
#include "ops/plan/plan.hpp"

namespace opgate::indexing {

/// The inputs of a call that hold indices into its first input. They broadcast to one shape. Each position of
/// that shape has an offset, which is the sum of its indices, each times the stride of its dim.
struct Indices {
  struct Input {
    size_t input = 0;
    int64_t dim = 0;
  };

  std::vector<Input> inputs;
  Shape shape;
  bool from_end = false;  ///< A negative index counts from the end.

  /// Throws Error if there is an index into an empty dim.
  void check(const Call& call) const;
  /// The valid indices, if this input holds indices.
  std::optional<Domain> domain(const Call& call, size_t input) const;
  /// The offsets into the row-major first input. Throws Error for an index that is out of range.
  std::vector<int64_t> offsets(const Call& call, std::span<const Argument> arguments) const;

  /// The scratch tensor of `plan_offsets`.
  TensorDesc scratch() const { return {DType::u32, shape}; }
  /// A plan that writes the offsets for these strides to its first scratch tensor. It clamps each index.
  Plan plan_offsets(const Call& call, const Strides& strides) const;
};

TensorType draw_index_type(Random& random, Shape shape);

}  // namespace opgate::indexing
