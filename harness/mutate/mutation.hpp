#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "harness/check/checker.hpp"
#include "harness/gate/run.hpp"

namespace opgate::mutate {

struct MutateOptions {
  CheckOptions check;
  std::vector<std::string> files;  ///< Globs for the source files to change; empty for all.
  double seconds = 0;              ///< 0 for no limit.
  int64_t most_mutants = 0;        ///< 0 for no limit.
  double required_percent = 0;
};

/// Checks the workload's one kernel and, if it passes, tries its mutants, in an order that is random but
/// fixed by the seed. So the mutants that a limit allows are a fair sample. The outcome goes into the run's
/// results. Throws Error if the kernel has no GLSL.
Ending mutate_kernel(Workload& workload, Pool& pool, Run& run, const MutateOptions& options);

}  // namespace opgate::mutate
