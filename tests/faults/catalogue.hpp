#pragma once

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <functional>
#include <future>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "harness/select/workload.hpp"
#include "harness/worker/pool.hpp"

namespace opgate::testing {

/// A manifest of tests/faults/: a correct twin, `TWIN.json`, or one slip away from it, `TWIN.FAULT.json`.
struct Specimen {
  std::filesystem::path manifest;
  std::string fault;  ///< Its kind; empty for a twin.

  std::string name() const { return (manifest.parent_path().filename() / manifest.stem()).string(); }
  std::filesystem::path twin() const { return manifest.parent_path() / (manifest.stem().stem() += ".json"); }
};

/// Those whose name, such as "norm/softmax_online.no_rescaling", matches one of the globs.
inline std::vector<Specimen> read_catalogue(const std::filesystem::path& folder,
                                            const std::vector<std::string>& globs = {"*"}) {
  std::vector<Specimen> specimens;
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder)) {
    if (file.path().extension() != ".json") continue;
    const std::optional<JsonReader> fault = JsonReader::open(file.path()).find("fault");
    const Specimen specimen{file.path(), fault ? fault->string() : ""};
    if (std::ranges::any_of(globs,
                            [&](const std::string& glob) { return glob_matches(glob, specimen.name()); }))
      specimens.push_back(specimen);
  }
  std::ranges::sort(specimens, {}, &Specimen::manifest);
  return specimens;
}

/// A case that failed.
struct Caught {
  size_t task = 0;
  Result result;
};

/// The default suite's cases of a twin's family that it takes, and so its faults too.
class Trial {
 public:
  /// A case with more elements than this, in all its tensors, is large.
  static constexpr int64_t kLarge = 1 << 16;

  explicit Trial(const std::filesystem::path& twin)
      : workload_({.paths = {twin.parent_path().parent_path().parent_path() / twin.parent_path().filename()},
                   .selection = {.excluded_tags = {"slow", "bench"}},
                   .kernels = {twin}}),
        elements_(workload_.size()),
        order_(workload_.size()) {
    for (size_t task = 0; task < workload_.size(); ++task) {
      const Case the_case = workload_.entry(task).check();
      for (const Value& value : the_case.graph.values()) elements_[task] += value.desc.numel();
    }
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](size_t task) { return std::max(elements_[task], kLarge); });
  }

  /// The suite's order, but with the large cases last.
  const std::vector<size_t>& order() const { return order_; }
  int64_t elements(size_t task) const { return elements_[task]; }

  Job job(const Specimen& specimen, size_t task) const {
    Job job = workload_.job(task);
    job.kernel = specimen.manifest;
    return job;
  }

  /// Runs the tasks until `most` have failed, and adds those that pass to `passed`. The pool must have one
  /// worker.
  std::vector<Caught> failures(const Specimen& specimen, const std::vector<size_t>& tasks, size_t most,
                               Pool& pool, int64_t& passed) const {
    std::vector<Caught> caught;
    // One at a time: a worker that is stopped with jobs in hand is lost, and its pipelines with it.
    for (const size_t task : tasks) {
      Result result = pool.call(job(specimen, task)).result;
      passed += result.status == Status::pass ? 1 : 0;
      result.id = workload_.id(task);
      if (is_failure(result.status)) caught.push_back({task, std::move(result)});
      if (caught.size() == most) break;
    }
    return caught;
  }

 private:
  Workload workload_;
  std::vector<int64_t> elements_;
  std::vector<size_t> order_;
};

/// Calls `visit` with each specimen's index and its twin's trial, on a thread and a one-worker pool for each
/// core.
inline void on_every_core(const std::vector<Specimen>& specimens, PoolOptions options,
                          const std::function<void(size_t, const Trial&, Pool&)>& visit) {
  std::map<std::filesystem::path, std::vector<size_t>> by_twin;
  for (size_t index = 0; index < specimens.size(); ++index) by_twin[specimens[index].twin()].push_back(index);
  const std::vector<std::pair<std::filesystem::path, std::vector<size_t>>> twins(by_twin.begin(),
                                                                                 by_twin.end());
  options.jobs = 1;
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> threads(std::max(1U, std::thread::hardware_concurrency()));
  for (std::future<void>& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      Pool pool(options);
      for (size_t twin = next++; twin < twins.size(); twin = next++) {
        const Trial trial(twins[twin].first);
        for (const size_t index : twins[twin].second) visit(index, trial, pool);
      }
    });
  }
  for (std::future<void>& thread : threads) thread.get();
}

}  // namespace opgate::testing
