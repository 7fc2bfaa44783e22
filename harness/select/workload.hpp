#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "harness/cases/catalog.hpp"
#include "harness/manifest/candidate.hpp"
#include "harness/worker/job.hpp"

namespace opgate {

struct WorkloadOptions {
  std::vector<std::string> paths;  ///< If empty, the shipped suite is used.
  Selection selection;
  bool all = false;         ///< Include the shipped suite's slow cases.
  bool benchmarks = false;  ///< From the shipped suite, take only the cases tagged `bench`.
  std::vector<std::string> kernels;
  uint64_t seed = 0;
  int64_t shard = 1;
  int64_t shards = 1;
  std::string timings_file;  ///< Stored results, by which the shards are balanced.
  std::string out = "opgate-out";
};

/// The folder of the shipped suite. Throws Error if it is not beside the program.
std::string shipped_suite();

/// The tasks that a command runs, in the order of the cases. A task is one case on one kernel.
class Workload {
 public:
  /// Finds the cases, selects among them, and checks those selected. Throws Error for all bad input.
  explicit Workload(WorkloadOptions options);

  const WorkloadOptions& options() const { return options_; }
  size_t size() const { return tasks_.size(); }
  /// The number of tasks over all shards.
  size_t selected() const { return selected_; }
  /// Problems with the selection, such as a kernel that takes no case. Each one fails the run.
  const std::vector<std::string>& complaints() const { return complaints_; }

  const Entry& entry(size_t task) const { return entries_[tasks_[task].entry]; }
  /// Null without `--kernel`.
  const Candidate* kernel(size_t task) const;
  /// The case's id. If more than one kernel takes the case, `/kernel=NAME` is appended.
  std::string id(size_t task) const;
  /// The job that verifies the task.
  Job job(size_t task) const;

 private:
  struct Task {
    size_t entry = 0;
    size_t kernel = 0;
    bool shares_case = false;
  };

  void add_tasks_of_kernel(size_t kernel);
  void order_tasks();
  void keep_shard();

  WorkloadOptions options_;
  std::vector<Candidate> kernels_;
  std::vector<Entry> entries_;
  std::vector<Task> tasks_;
  size_t selected_ = 0;
  std::vector<std::string> complaints_;
};

}  // namespace opgate
