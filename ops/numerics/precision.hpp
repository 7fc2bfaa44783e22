#pragma once

#include <cstdint>
#include <optional>

#include "ops/tensor/dtype.hpp"

namespace opgate {

enum class Math : uint8_t {
  strict,  ///< Each function is within a few ULP over its whole domain.
  vulkan,  ///< Each function may err as much as the Vulkan specification's precision table allows.
};

/// The accuracy that a kernel promises. The reference derives its error bounds from this.
struct Precision {
  Math math = Math::strict;
  /// The dtype of every intermediate float result. An op with an f64 input computes in f64, whatever this
  /// says.
  DType accumulate = DType::f32;
  /// The kernel may round its float inputs to this dtype first.
  std::optional<DType> operands;
  /// False if the kernel promises nothing where NaN, infinity or overflow is involved.
  bool nonfinite = true;

  bool operator==(const Precision&) const = default;
};

}  // namespace opgate
