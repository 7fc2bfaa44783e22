#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "harness/gate/coverage.hpp"
#include "harness/gate/expectations.hpp"
#include "harness/select/workload.hpp"
#include "harness/worker/pool.hpp"
#include "reports/results/results.hpp"

namespace opgate {

/// The options that decide which results fail a run.
struct GateOptions {
  std::vector<std::string> expectation_files;
  bool fail_fast = false;
  bool require_supported = false;  ///< An unsupported case fails.
  Coverage coverage;  ///< An unsupported case fails if it ran there. Apply it to the workload too.
  int64_t retries = 0;
  bool allow_weak = false;
  std::string command = "run";  ///< For the results, and for the commands that run a failure again.
};

/// One run of a workload. It collects the results, and applies retries and expectations to each.
class Run {
 public:
  /// Reads the expectations. If there are cases to run, it then waits for the device to open. Throws Error or
  /// NoDevice. The workload and the pool must outlive it.
  Run(const Workload& workload, Pool& pool, GateOptions gate);

  /// Reuses the results of an earlier run of the same workload, and returns how many it used.
  size_t resume(std::vector<Result> earlier);

  /// From now on, `listener` gets each verdict as it arrives, in the form that `resume` takes.
  void on_verdict(std::function<void(const Result&)> listener) { on_verdict_ = std::move(listener); }

  /// Replaces the workload's jobs for all that the run does itself: verifying, retrying and shrinking.
  void use_jobs(std::function<Job(size_t task)> job) { job_ = std::move(job); }

  /// Verifies each task that has no result yet, and shows a progress line.
  Ending verify_all();

  /// Takes a task's verdict from a caller that runs the jobs itself: it retries a failure, and records the
  /// result. The task may be one that was added to the workload later. Returns false if the run should stop.
  bool accept(size_t task, Result verdict);

  /// The tasks that have no result by now were left out on purpose, so the run is complete without them.
  void leave_out_the_rest();

  /// Adds a sentence that the reports show above their summary.
  void add_note(std::string note) { results_.context.notes.push_back(std::move(note)); }

  /// The document so far, for a command that adds parts of its own.
  Results& results() { return results_; }

  /// Whether no result so far is a failure.
  bool has_no_failure() const;

  /// Writes a reproducer for each failure so far.
  void reproduce_failures(int64_t shrink_seconds);

  /// Stores a worker's result for a task. It sets the id, applies the expectations, and adds a rerun command
  /// to a failure.
  const Result& record(size_t task, Result result);

  /// Null if the task has no result yet.
  Result* result(size_t task) {
    return results_.results[task].id.empty() ? nullptr : &results_.results[task];
  }

  /// The results, in the order of the cases. The run is incomplete if a task has no result, or a kernel has
  /// no task.
  Results finish() &&;

 private:
  Result retried(size_t task, Result first);
  void demand_support(size_t task, Result& result) const;

  const Workload& workload_;
  Pool& pool_;
  GateOptions gate_;
  std::function<Job(size_t)> job_;
  std::function<void(const Result&)> on_verdict_;
  std::vector<std::vector<Expectation>> expectations_;  ///< For each device.
  Results results_;  ///< One for each task; a result that has not arrived has no id.
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace opgate
