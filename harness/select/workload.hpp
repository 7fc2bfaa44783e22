#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/cases/catalog.hpp"
#include "harness/manifest/candidate.hpp"
#include "harness/worker/job.hpp"

namespace opgate {

struct GenerateOptions;

struct WorkloadOptions {
  std::vector<std::string> paths;  ///< If empty, the shipped suite is used.
  Selection selection;
  bool all = false;         ///< Include the shipped suite's slow cases.
  bool benchmarks = false;  ///< From the shipped suite, take only the cases tagged `bench`.
  /// Generate cases with sizes such as 513, even for a manifest that accepts enough shipped cases.
  bool edge_sizes = false;
  std::vector<std::string> kernels;
  uint64_t seed = 0;
  int64_t shard = 1;
  int64_t shards = 1;
  std::string timings_file;  ///< Stored results, by which the shards are balanced.
  std::string out = "opgate-out";
  /// If set, and true for a selected case that a manifest's kernel does not take, that case becomes a task
  /// anyway. Its status is then `unsupported`.
  std::function<bool(const Entry&, const Candidate&)> must_run;
  /// Generated cases of an earlier run. One becomes a task if `must_run` is true for it.
  std::vector<Entry> generated_earlier;
};

/// If several kernels take a case, each task's id is the case's id, this text, and the kernel's name.
inline constexpr std::string_view kKernelInId = "/kernel=";

/// The kernels that `--kernel` names, each once. A Python file stands for all its kernels. Throws Error.
std::vector<Candidate> open_kernels(const std::vector<std::string>& arguments);

/// The kernel's name or, if another of the kernels has the same name, its argument.
const std::string& unique_name(const Candidate& kernel, std::span<const Candidate> kernels);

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
  /// A hash of the ids of the tasks of all shards, in order.
  std::string selection_digest() const { return fmt::format("{:016x}", selection_hash_); }
  std::span<const Candidate> kernels() const { return kernels_; }
  /// Problems with the selection, such as a kernel that takes no case. Each one fails the run.
  const std::vector<std::string>& complaints() const { return complaints_; }
  /// For each kernel that rejects some of its cases, a sentence that says how many it accepts.
  const std::vector<std::string>& notes() const { return notes_; }

  const Entry& entry(size_t task) const { return entries_[tasks_[task].entry]; }
  /// Null without `--kernel`.
  const Candidate* kernel(size_t task) const;
  /// The case's id. If more than one kernel takes the case, `/kernel=NAME` is appended.
  std::string id(size_t task) const;
  /// A number that is equal for two tasks of a kernel if they run the same passes on a typical device.
  size_t passes(size_t task) const { return tasks_[task].passes; }
  /// The job that verifies the task.
  Job job(size_t task) const;

  /// Whether generated cases may still be added. They are not for a shard, or for the user's own files.
  bool takes_further_cases() const;
  /// Adds a generated case for one of `kernels()`, and returns its task. No other command can select it.
  size_t add_task(Entry entry, const Candidate& kernel);

 private:
  struct Task {
    size_t entry = 0;
    size_t kernel = 0;
    bool shares_case = false;
    size_t passes = 0;
  };

  struct Survey;

  void add_tasks_of_kernel(size_t kernel);
  /// Adds a task for the entry if the survey's kernel takes it.
  void offer(size_t entry, Survey& survey);
  void add_generated_tasks(Survey& survey);
  void offer_generated(const Op& op, const GenerateOptions& generation, Survey& survey);
  void warn_of_untested_parts(const manifest::Manifest& kernel, const Survey& survey) const;
  void warn_of_unused_selectors() const;
  void add_tasks_that_must_run(size_t kernel, size_t first_task);
  void order_tasks();
  void keep_shard();

  WorkloadOptions options_;
  std::vector<Candidate> kernels_;
  std::vector<Entry> entries_;
  std::vector<Task> tasks_;
  size_t selected_ = 0;
  uint64_t selection_hash_ = 0;
  std::vector<std::string> complaints_;
  std::vector<std::string> notes_;
};

}  // namespace opgate
