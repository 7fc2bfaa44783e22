#pragma once

#include <optional>
#include <vector>

#include "ops/graph/attrs.hpp"
#include "ops/tensor/layout.hpp"

namespace opgate {

struct Op;

/// One use of an op. Everything is known except the tensors' values.
struct Call {
  const Op* op = nullptr;
  Attrs attrs;
  /// In the op's order. An optional input that is absent is empty, or is left off the end of the list.
  std::vector<std::optional<TensorDesc>> inputs;
  std::vector<TensorDesc> outputs;

  bool has(size_t input) const { return input < inputs.size() && inputs[input].has_value(); }
  /// The input must be present.
  const TensorDesc& in(size_t input) const;
  const TensorDesc& out(size_t output = 0) const { return outputs[output]; }

  /// The dtype that the data inputs share. If they are different floats, it is the widest.
  DType data_dtype() const;

  bool operator==(const Call&) const = default;
};

}  // namespace opgate
