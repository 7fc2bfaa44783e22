#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ops/graph/op.hpp"

namespace opgate {

/// A rule that gives a tensor its values. Its numbers are long doubles, which hold every 64-bit integer.
struct Fill {
  enum class Kind : uint8_t { uniform, normal, constant, iota, wide, edges, exact, choice, cycle };

  Kind kind = Kind::uniform;
  std::optional<long double> min;  ///< For `uniform`. The default is the op's range.
  std::optional<long double> max;
  std::optional<long double> mean;  ///< For `normal`.
  std::optional<long double> deviation;
  std::optional<long double> start;  ///< For `iota`.
  std::optional<long double> step;
  /// For `choice` and `cycle`, which skip the values that the dtype can't hold. `constant` has one value.
  std::vector<long double> values;
  std::optional<ExactKind> variant;  ///< For `exact`.

  /// For any kind: each element is replaced by one of these with probability `rate`.
  std::vector<long double> specials;
  double rate = 0;
};

/// Throws Error if the fill has no value to give a tensor of this dtype.
void check_fill(const Fill& fill, DType dtype);

}  // namespace opgate
