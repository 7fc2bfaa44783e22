#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ops/graph/op.hpp"
#include "ops/tensor/wide_float.hpp"

namespace opgate {

/// A rule that gives a tensor its values. Its numbers are WideFloats, which hold every 64-bit integer.
struct Fill {
  enum class Kind : uint8_t { uniform, normal, constant, iota, wide, edges, exact, choice, cycle };

  Kind kind = Kind::uniform;
  std::optional<WideFloat> min;  ///< For `uniform`. The default is the op's range.
  std::optional<WideFloat> max;
  std::optional<WideFloat> mean;  ///< For `normal`.
  std::optional<WideFloat> deviation;
  std::optional<WideFloat> start;  ///< For `iota`.
  std::optional<WideFloat> step;
  /// For `choice` and `cycle`, which skip the values that the dtype can't hold. `constant` has one value.
  std::vector<WideFloat> values;
  std::optional<ExactKind> variant;  ///< For `exact`.

  /// For any kind: each element is replaced by one of these with probability `rate`.
  std::vector<WideFloat> specials;
  double rate = 0;
};

/// Throws Error if the fill has no value to give a tensor of this dtype.
void check_fill(const Fill& fill, DType dtype);

}  // namespace opgate
