#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace opgate {

/// A case that may be picked to run on all simulated devices. Its features are hashes.
struct PickCandidate {
  int64_t steps = 0;
  std::vector<uint64_t> branches;  ///< What it reached in its shaders.
  std::vector<uint64_t> traits;    ///< What else sets it apart, such as its fill or a size.
};

/// The indices of cheap candidates that between them reach every branch, and then as many traits as they can,
/// with at most `budget` steps in all. It picks at least one, unless there is none.
std::vector<size_t> pick_cases(std::span<const PickCandidate> candidates, int64_t budget);

}  // namespace opgate
