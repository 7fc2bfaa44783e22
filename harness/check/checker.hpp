#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "harness/check/reach.hpp"
#include "harness/select/workload.hpp"
#include "harness/worker/pool.hpp"

namespace opgate {

inline constexpr int64_t kDefaultCheckSteps = 3'000'000'000;

struct CheckOptions {
  std::vector<std::string> devices;    ///< Simulated devices; empty for all.
  int64_t steps = kDefaultCheckSteps;  ///< The budget for each kernel, or for all the built-in ones together.
  /// The budget is a hard limit, and only findings matter. Otherwise each kernel runs at least one case, a
  /// case may run long enough to show an endless loop, and wrong results are diagnosed.
  bool quick = false;
  bool then_on_backend = false;  ///< As in CheckRequest.
};

/// How a check treats the workload's tasks.
struct CheckListener {
  /// False for a task that is not to be run, such as one whose result is known from an interrupted run.
  std::function<bool(size_t task)> wants;
  /// Gets a task's final result, once. Returns false to stop the check.
  std::function<bool(size_t task, Result)> take;
};

struct CheckOutcome {
  Ending ending = Ending::finished;
  std::vector<std::string> notes;           ///< What was tried on which devices, for the reports.
  std::map<const Candidate*, Reach> reach;  ///< For each kernel that was named. Empty in a quick check.
};

/// Runs tasks on the interpreter: a few small ones that reach as much of the shaders as they can on all the
/// simulated devices, and then as many of the others as the budget allows on one device. The rest get no
/// result.
CheckOutcome check_tasks(const Workload& workload, Pool& pool, const CheckOptions& options,
                         const CheckListener& listener);

CheckRequest request_for(const CheckOptions& options, bool on_all_devices);

/// The job that repeats a task's failure, on whichever device that was.
Job thorough_check_job(const Workload& workload, size_t task, const CheckOptions& options);

}  // namespace opgate
