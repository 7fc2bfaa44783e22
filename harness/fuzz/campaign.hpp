#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "harness/gate/reproduce.hpp"
#include "harness/select/workload.hpp"
#include "harness/worker/pool.hpp"

namespace opgate {

struct FuzzOptions {
  std::vector<std::string> ops;  ///< With none, all; or with kernels, theirs.
  WorkloadOptions workload;      ///< Its kernels, seed and folder for reproducers.
  int64_t examples = 0;          ///< For each op; 0 for no limit if there are `seconds`, and else 100.
  double seconds = 0;            ///< 0 for no limit.
  bool fail_fast = false;
  int64_t shrink_seconds = kShrinkSeconds;
};

/// Verifies random cases, and writes reproducers for those that fail. A case depends on the seed, its op and
/// its number alone. Throws Error for an unknown op, or a kernel that takes none of what is drawn.
Results fuzz(const FuzzOptions& options, Pool& pool);

}  // namespace opgate
