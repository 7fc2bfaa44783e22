#include "harness/select/workload.hpp"

#include <xxhash.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "harness/manifest/preflight.hpp"
#include "harness/select/shards.hpp"
#include "reports/render/text.hpp"
#include "support/os/system.hpp"
#include "support/text/tell.hpp"

namespace opgate {
namespace {

const int64_t kGuaranteedWorkgroups = DeviceTraits().max_workgroups[0];

bool holds(const std::vector<std::string>& words, const std::string& word) {
  return std::ranges::count(words, word) > 0;
}

Catalog find_selected(const WorkloadOptions& options) {
  if (!options.paths.empty()) return find_cases(options.paths, options.selection, options.out);

  Selection selection = options.selection;
  // An explicit --tag overrides the default exclusion of that tag.
  if (!options.benchmarks && !holds(selection.tags, "bench")) selection.excluded_tags.emplace_back("bench");
  if (!options.benchmarks && !options.all && !holds(selection.tags, "slow"))
    selection.excluded_tags.emplace_back("slow");
  Catalog catalog = find_cases({shipped_suite()}, selection, options.out);
  if (options.benchmarks)
    std::erase_if(catalog.entries, [](const Entry& entry) { return !holds(entry.tags, "bench"); });
  return catalog;
}

std::vector<Candidate> open_kernels(const std::vector<std::string>& arguments) {
  std::vector<Candidate> kernels;
  for (const std::string& argument : arguments) {
    if (std::ranges::count(kernels, argument, &Candidate::argument) == 0) kernels.emplace_back(argument);
  }
  return kernels;
}

/// Whether the case's size takes the kernel's grid past what every device allows.
bool outgrows_grid(const Entry& entry, const Plan& plan) {
  int64_t longest = 0;
  for (const Dispatch& dispatch : plan.dispatches)
    longest = std::max(longest, std::ranges::max(dispatch.live.workgroups));
  if (longest <= kGuaranteedWorkgroups) return false;
  const Case the_case = entry.check();
  return std::ranges::any_of(the_case.graph.values(),
                             [&](const Value& value) { return value.desc.numel() >= longest; });
}

std::string why_none_taken(const Candidate& kernel, size_t concerned,
                           const std::map<std::string, size_t>& objections) {
  if (concerned == 0)
    return fmt::format("{}: none of the selected cases has this kernel's op", kernel.argument());
  const auto most = std::ranges::max_element(objections, {}, [](const auto& count) { return count.second; });
  return fmt::format("{}: the kernel takes none of the {} cases of its op; the most, {}, are rejected by {}",
                     kernel.argument(), concerned, most->second, most->first);
}

}  // namespace

std::string shipped_suite() {
  namespace fs = std::filesystem;
  const fs::path folder = os::program_path().parent_path().parent_path() / "share/opgate/cases";
  if (!fs::is_directory(folder)) fail("{}: the shipped suite is not here; name a case file", folder.string());
  return fs::canonical(folder);
}

const std::string& unique_name(const Candidate& kernel, std::span<const Candidate> kernels) {
  return std::ranges::count(kernels, kernel.name(), &Candidate::name) > 1 ? kernel.argument() : kernel.name();
}

Workload::Workload(WorkloadOptions options)
    : options_(std::move(options)), kernels_(open_kernels(options_.kernels)) {
  Catalog catalog = find_selected(options_);
  entries_ = std::move(catalog.entries);
  // The parsed files have been freed. The results need one large block, which can't reuse that memory.
  os::release_freed_memory();
  if (entries_.empty()) {
    complaints_.push_back(catalog.found == 0
                              ? "no case was found"
                              : fmt::format("no case is selected, of the {} found", catalog.found));
    return;
  }
  if (kernels_.empty()) {
    for (size_t entry = 0; entry < entries_.size(); ++entry) tasks_.push_back({entry});
    keep_shard();
    for (const Task& task : tasks_) entries_[task.entry].check();
    return;
  }
  for (size_t kernel = 0; kernel < kernels_.size(); ++kernel) add_tasks_of_kernel(kernel);
  order_tasks();
  keep_shard();
}

void Workload::add_tasks_of_kernel(size_t kernel) {
  const Candidate& candidate = kernels_[kernel];
  const size_t before = tasks_.size();
  size_t concerned = 0;
  std::map<std::string, size_t> objections;
  manifest::Preflight preflight;
  const bool default_suite = options_.paths.empty() && !options_.all && !options_.benchmarks;
  int64_t outgrown = 0;
  for (size_t entry = 0; entry < entries_.size(); ++entry) {
    if (!candidate.concerns(entries_[entry])) continue;
    ++concerned;
    const Candidate::Fit fit = candidate.fit(entries_[entry], options_.seed);
    for (const std::string& objection : fit.objections) ++objections[objection];
    if (!fit.objections.empty()) continue;
    if (default_suite && fit.plan && outgrows_grid(entries_[entry], *fit.plan)) {
      ++outgrown;
      ++objections["its grid, which would pass the limit"];
      continue;
    }
    tasks_.push_back({entry, kernel});
    if (!fit.plan) continue;
    for (const std::string& warning : preflight.check(*candidate.user(), *fit.plan))
      tell("warning: " + warning);
  }
  if (outgrown > 0) {
    tell(
        fmt::format("warning: {} needs over {} workgroups on an axis for {}, which many devices refuse; only "
                    "--all runs those",
                    candidate.name(), kGuaranteedWorkgroups, counted(outgrown, "large case")));
  }
  if (tasks_.size() == before) complaints_.push_back(why_none_taken(candidate, concerned, objections));
  if (options_.must_run && candidate.user() != nullptr) add_tasks_that_must_run(kernel, before);
}

/// The kernel's tasks so far start at `first_task`.
void Workload::add_tasks_that_must_run(size_t kernel, size_t first_task) {
  std::vector<bool> taken(entries_.size());
  for (const Task& task : std::span(tasks_).subspan(first_task)) taken[task.entry] = true;
  for (size_t entry = 0; entry < entries_.size(); ++entry) {
    if (!taken[entry] && options_.must_run(entries_[entry], kernels_[kernel]))
      tasks_.push_back({entry, kernel});
  }
}

void Workload::order_tasks() {
  std::ranges::sort(tasks_, {}, [](const Task& task) { return std::pair(task.entry, task.kernel); });
  for (size_t i = 1; i < tasks_.size(); ++i) {
    if (tasks_[i].entry == tasks_[i - 1].entry) tasks_[i].shares_case = tasks_[i - 1].shares_case = true;
  }
}

void Workload::keep_shard() {
  selected_ = tasks_.size();
  const auto id_of = [&](size_t task) { return id(task); };
  const std::vector<int64_t> shards =
      options_.timings_file.empty()
          ? deal_shards(size(), options_.shards)
          : balance_shards(stored_costs(options_.timings_file, size(), id_of), options_.shards);
  std::vector<Task> own;
  for (size_t task = 0; task < size(); ++task) {
    const std::string task_id = id(task);
    selection_hash_ = XXH3_64bits_withSeed(task_id.data(), task_id.size(), selection_hash_);
    if (shards[task] == options_.shard) own.push_back(tasks_[task]);
  }
  tasks_ = std::move(own);
  if (tasks_.empty() && selected_ > 0) {
    complaints_.push_back(fmt::format("shard {} of {} is empty: {} selected in all", options_.shard,
                                      options_.shards, selected_));
  }
}

const Candidate* Workload::kernel(size_t task) const {
  return kernels_.empty() ? nullptr : &kernels_[tasks_[task].kernel];
}

std::string Workload::id(size_t task) const {
  if (!tasks_[task].shares_case) return entry(task).id;
  return entry(task).id + std::string(kKernelInId) + unique_name(*kernel(task), kernels_);
}

Job Workload::job(size_t task) const {
  return {.the_case = entry(task).to_job(),
          .kernel = kernels_.empty() ? "" : kernel(task)->argument(),
          .seed = options_.seed};
}

}  // namespace opgate
