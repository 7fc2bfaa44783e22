#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "harness/gate/reproduce.hpp"
#include "harness/select/workload.hpp"
#include "harness/worker/pool.hpp"

namespace opgate {

struct FuzzOptions {
  std::vector<std::string> ops;  ///< If empty, all ops are fuzzed, or the kernels' ops if there are kernels.
  WorkloadOptions workload;      ///< Only the kernels, the seed and the folder for reproducers are used.
  /// The number of cases for each op. 0 means 100, or no limit if `seconds` is set.
  int64_t examples = 0;
  double seconds = 0;  ///< 0 for no limit.
  bool fail_fast = false;
  int64_t shrink_seconds = kShrinkSeconds;
};

/// Verifies random cases, and writes reproducers for those that fail. A case depends on the seed, its op and
/// its number alone. Throws Error for an unknown op, or a kernel that takes none of what is drawn.
Results fuzz(const FuzzOptions& options, Pool& pool);

}  // namespace opgate
