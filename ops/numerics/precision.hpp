#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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
  /// Beyond pi, the error of sin and cos grows only as much as rounding the angle makes it. Vulkan promises
  /// nothing there. Only ops that rotate by large angles rely on this.
  bool large_angles = true;

  bool operator==(const Assumptions&) const = default;
};

/// A format to which a kernel may round an input. The last three are ggml's: blocks along the last dim, with
/// codes from -127 to 127 and a scale that maps 127 to the block's largest magnitude.
enum class Narrowing : uint8_t {
  f16,
  bf16,
  f32,
  q8_0,  ///< Blocks of 32, with an f16 scale.
  q8_1,  ///< As q8_0, and each block also holds the sum of its elements as an f16.
  q8_K,  ///< Blocks of 256, with an f32 scale.
};

std::string_view name(Narrowing narrowing);
/// Throws Error, with a suggestion.
Narrowing parse_narrowing(std::string_view text);
/// The dtype of this name, or nothing for a block format.
std::optional<DType> float_dtype(Narrowing narrowing);

/// A kernel may round one input to a narrower format before it computes.
struct InputRounding {
  std::string input;  ///< The operand's name, such as "weight", or its position, such as "in1".
  Narrowing to = Narrowing::f16;

  /// Whether `input` is the operand with this position and name.
  bool names(size_t index, std::string_view operand) const;
  bool operator==(const InputRounding&) const = default;
};

/// A kernel computes one of the stages in `Op::stages` in another dtype than the rest.
struct StagePrecision {
  std::string stage;
  DType dtype = DType::f16;

  bool operator==(const StagePrecision&) const = default;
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
  /// An input that is listed several times may be rounded to any of those formats. It may also stay as it is.
  /// A name that the op lacks has no effect, here and in `stages`.
  std::vector<InputRounding> inputs;
  std::vector<StagePrecision> stages;
  /// NaN and infinity in the keys and values that a mask hides never reach the output.
  bool ignores_masked = false;

  /// The formats to which the input with this position and name may be rounded, including `operands`.
  std::vector<Narrowing> roundings_of(size_t index, std::string_view operand) const;
  /// Nothing if the stage has the dtype of all the others.
  std::optional<DType> stage_dtype(std::string_view stage) const;
  /// Each rounded input and each narrowed stage, as in "input: q8_1 or f16".
  std::vector<std::string> describe_roundings() const;

  /// The dtype in which the kernel computes, for an op that has f64 data or one that does not.
  DType working_dtype(bool has_f64) const {
    if (!has_f64 && accumulate != DType::f64) return accumulate;
    return assumes.f64_precision ? DType::f64 : DType::f32;
  }

  bool operator==(const Precision&) const = default;
};

}  // namespace opgate
