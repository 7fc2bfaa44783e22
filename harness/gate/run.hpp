#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

#include "harness/gate/expectations.hpp"
#include "harness/select/workload.hpp"
#include "harness/worker/pool.hpp"
#include "reports/results/results.hpp"

namespace opgate {

/// What turns verdicts into a gate.
struct GateOptions {
  std::vector<std::string> expectation_files;
  bool fail_fast = false;
  bool require_supported = false;  ///< An unsupported case fails.
  std::string coverage_file;       ///< Stored results. An unsupported case fails if it ran there.
  int64_t retries = 0;
};

/// One run of a workload: its results so far, and what has to be done to each as it arrives.
class Run {
 public:
  /// Reads the expectations, and then waits for the device, unless there is nothing to run. Throws Error or
  /// NoDevice. The workload and the pool must outlive it.
  Run(const Workload& workload, Pool& pool, GateOptions gate);

  /// Takes the verdicts of an earlier run of the same workload, and returns how many.
  size_t resume(std::vector<Result> earlier);

  /// Verifies each task that has no result, with a progress line, until the end or a reason to stop.
  /// `note` gets each verdict as it arrives, in the form that `resume` takes.
  Ending verify_all(const std::function<void(const Result&)>& note = {});

  /// Writes a reproducer for each failure so far.
  void reproduce_failures(int64_t shrink_seconds);

  /// Makes a worker's result the task's: its id, the expectations, and for a failure the command to rerun it.
  const Result& record(size_t task, Result result);

  /// Null for a task that has none.
  Result* result(size_t task) {
    return results_.results[task].id.empty() ? nullptr : &results_.results[task];
  }

  /// The results in the order of the cases. It is incomplete if any task has none, or any kernel no task.
  Results finish() &&;

 private:
  Result retried(size_t task, Result first);
  void demand_support(Result& result) const;

  const Workload& workload_;
  Pool& pool_;
  GateOptions gate_;
  std::vector<std::vector<Expectation>> expectations_;  ///< For each device.
  std::unordered_set<std::string> covered_;             ///< The ids that ran in `coverage_file`.
  Results results_;  ///< One for each task; those still to come have no id.
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace opgate
