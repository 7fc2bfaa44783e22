#pragma once

#include <cstdint>
#include <optional>

#include "ops/tensor/dtype.hpp"

namespace opgate {

enum class Math : uint8_t {
  strict,  ///< A few ULP over the whole domain.
  vulkan,  ///< What the specification's precision table allows.
};

/// What a kernel promises. The reference derives its bounds from it.
struct Precision {
  Math math = Math::strict;
  /// The format of every float step. An op with an f64 input works in f64 whatever this says.
  DType accumulate = DType::f32;
  /// The kernel may round its float inputs to this dtype first.
  std::optional<DType> operands;
  /// False if the kernel promises nothing where NaN, infinity or overflow is involved.
  bool nonfinite = true;

  bool operator==(const Precision&) const = default;
};

}  // namespace opgate
