#pragma once

#include <cstdint>
#include <optional>

#include "ops/tensor/dtype.hpp"

namespace opgate {

enum class Math : uint8_t {
  strict,  ///< Each function is within a few ULP over its whole domain.
  vulkan,  ///< Each function may err as much as the Vulkan specification's precision table allows.
};

/// What the bounds assume of a device, although Vulkan does not promise it. A manifest can withdraw each.
/// docs/verdicts.md gives the reasons.
struct Assumptions {
  /// Operations on f64 have the same error in ULP as those on f32. Vulkan promises only the precision of f32.
  bool f64_precision = true;
  /// Dividing by a power of two is exact. Vulkan allows 2.5 ULP.
  bool exact_division = true;
  /// exp(0) is exactly 1. Vulkan allows 3 ULP.
  bool exact_exp = true;
  /// A cooperative matrix product rounds its sums only once for eight terms or more.
  bool matrix_precision = true;

  bool operator==(const Assumptions&) const = default;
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
  /// An op that gives indices may give the index of any of several equal elements.
  bool any_tie = false;
  /// The kernel may flush f16 subnormals when it reads them, or when it writes them, even under `strict`
  /// math.
  bool flushes_f16_inputs = false;
  bool flushes_f16_results = false;
  /// The kernel multiplies cooperative matrices of floats, so no sum is exact. A backend sets this from the
  /// shader.
  bool cooperative_matrices = false;
  Assumptions assumes;

  /// The dtype in which the kernel computes, for an op that has f64 data or one that does not.
  DType working_dtype(bool has_f64) const {
    if (!has_f64 && accumulate != DType::f64) return accumulate;
    return assumes.f64_precision ? DType::f64 : DType::f32;
  }

  bool operator==(const Precision&) const = default;
};

}  // namespace opgate
