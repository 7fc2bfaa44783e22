#pragma once

#include <string>
#include <vector>

#include "harness/accuracy/errors.hpp"
#include "harness/worker/pool.hpp"
#include "harness/worker/session.hpp"

namespace opgate {

/// A test of one unary op in one float dtype, over the bit patterns of that dtype.
struct AccuracySweep {
  const Op* op = nullptr;
  Attrs attrs;
  DType dtype = DType::f32;
  std::string kernel;
  uint64_t seed = 0;
  /// Test all 2^32 inputs of f32 instead of a sample. A 16-bit dtype is always tested on all its inputs.
  bool exhaustive = false;
};

struct Accuracy {
  Result result;              ///< It fails if any input's result is outside the kernel's bound.
  std::vector<Errors> bands;  ///< One for each of `magnitude_bands`.

  Errors overall() const;
};

/// A sample splits the bit patterns into equal ranges and takes one random pattern from each, so it covers
/// all exponents evenly. Throws Error unless the op maps one float tensor to another of the same shape.
Accuracy measure_accuracy(const AccuracySweep& sweep, Pool& pool);

/// The worker's action: measures the errors on one chunk of the inputs.
Reply accuracy_action(const Job& job, Session& session);

}  // namespace opgate
