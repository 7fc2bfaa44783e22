#pragma once

#include <string>
#include <vector>

#include "harness/accuracy/errors.hpp"
#include "harness/worker/pool.hpp"
#include "harness/worker/session.hpp"

namespace opgate {

/// A unary op in one float dtype, over its bit patterns.
struct AccuracySweep {
  const Op* op = nullptr;
  Attrs attrs;
  DType dtype = DType::f32;
  std::string kernel;
  uint64_t seed = 0;
  /// All 2^32 inputs of f32, and not a sample. Those of a 16-bit dtype are always all taken.
  bool exhaustive = false;
};

struct Accuracy {
  Result result;              ///< It fails if any input's result is outside the kernel's bound.
  std::vector<Errors> bands;  ///< One for each of `magnitude_bands`.

  Errors overall() const;
};

/// A sample takes one random pattern from each of many equal stretches, so every exponent gets its share.
/// Throws Error unless the op takes one float tensor to another of its shape.
Accuracy measure_accuracy(const AccuracySweep& sweep, Pool& pool);

/// The worker's part: one stretch of the inputs.
Reply accuracy_action(const Job& job, Session& session);

}  // namespace opgate
