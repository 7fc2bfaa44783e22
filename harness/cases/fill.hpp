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
  std::optional<long double> min;  ///< Of `uniform`; by default the op's.
  std::optional<long double> max;
  std::optional<long double> mean;  ///< Of `normal`.
  std::optional<long double> deviation;
  std::optional<long double> start;  ///< Of `iota`.
  std::optional<long double> step;
  /// Of `choice` and `cycle`, which leave out those that the dtype can't hold; `constant` has one.
  std::vector<long double> values;
  std::optional<ExactKind> variant;  ///< Of `exact`.

  /// Of any kind: each element is replaced by one of these with probability `rate`.
  std::vector<long double> specials;
  double rate = 0;
};

/// Throws Error if the fill has no value to give a tensor of this dtype.
void check_fill(const Fill& fill, DType dtype);

}  // namespace opgate
