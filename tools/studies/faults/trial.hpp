#pragma once

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <functional>
#include <future>
#include <map>
#include <numeric>
#include <thread>
#include <vector>

#include "harness/select/workload.hpp"
#include "harness/worker/pool.hpp"
#include "tests/faults/catalogue.hpp"

namespace opgate::study {

using testing::CatalogueKernel;

/// A case that failed.
struct Caught {
  size_t task = 0;
  Result result;
};

/// The default suite's cases, from a correct kernel's family, that the kernel takes. Its faulty versions take
/// the same cases.
class Trial {
 public:
  /// A case with more elements than this, in all its tensors, is large.
  static constexpr int64_t kLarge = 1 << 16;

  explicit Trial(const std::filesystem::path& correct)
      : workload_({.paths = {(correct.parent_path() / "../../../cases" / correct.parent_path().filename())
                                 .lexically_normal()},
                   .selection = {.excluded_tags = {"slow", "bench"}},
                   .kernels = {correct}}),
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

  Job job(const CatalogueKernel& kernel, size_t task) const {
    Job job = workload_.job(task);
    job.kernel = kernel.manifest;
    return job;
  }

  /// Runs the tasks until `most` have failed, and adds those that pass to `passed`. The pool must have one
  /// worker.
  std::vector<Caught> failures(const CatalogueKernel& kernel, const std::vector<size_t>& tasks, size_t most,
                               Pool& pool, int64_t& passed) const {
    std::vector<Caught> caught;
    // One at a time: stopping a worker that has queued jobs kills it, and its compiled pipelines are lost.
    for (const size_t task : tasks) {
      Result result = pool.call(job(kernel, task)).result;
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

/// Calls `visit` with each kernel's index and the trial of its correct version. Each core gets a thread with
/// a pool of one worker.
inline void on_every_core(const std::vector<CatalogueKernel>& kernels, PoolOptions options,
                          const std::function<void(size_t, const Trial&, Pool&)>& visit) {
  std::map<std::filesystem::path, std::vector<size_t>> by_correct;
  for (size_t index = 0; index < kernels.size(); ++index)
    by_correct[kernels[index].correct_manifest()].push_back(index);
  const std::vector<std::pair<std::filesystem::path, std::vector<size_t>>> groups(by_correct.begin(),
                                                                                  by_correct.end());
  options.jobs = 1;
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> threads(std::max(1U, std::thread::hardware_concurrency()));
  for (std::future<void>& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      Pool pool(options);
      for (size_t group = next++; group < groups.size(); group = next++) {
        const Trial trial(groups[group].first);
        for (const size_t index : groups[group].second) visit(index, trial, pool);
      }
    });
  }
  for (std::future<void>& thread : threads) thread.get();
}

}  // namespace opgate::study
