#include "harness/gate/coverage.hpp"
#include "harness/select/generate.hpp"

#include <algorithm>
#include <utility>

namespace opgate {

void Coverage::add(const std::string& file) {
  Results stored = open_results(file).results;
  if (!stored.context.complete) fail("{}: that run is incomplete, so its coverage is not known", file);
  const size_t before = ran_.size();
  for (Result& result : stored.results) {
    if (result.status == Status::unsupported) continue;
    if (!result.generated_case.empty()) add_generated(JsonReader::parse(result.generated_case, file));
    Ran ran{files_.size(), std::move(result.kernels), stored.context.kernels.size() > 1};
    if (!result.kernel.empty()) ran.kernels = {result.kernel};
    if (const size_t suffix = result.id.rfind(kKernelInId); suffix != std::string::npos) {
      ran_.emplace(result.id.substr(0, suffix),
                   Ran{files_.size(), {result.id.substr(suffix + kKernelInId.size())}, true});
    }
    cases_ += ran_.contains(result.id) ? 0 : 1;
    ran_.emplace(std::move(result.id), std::move(ran));
  }
  if (ran_.size() == before) fail("{}: not one case ran in that run, so it has no coverage to keep", file);
  files_.push_back(file);
}

void Coverage::add_generated(const JsonReader& the_case) {
  Entry entry = generated_entry(the_case, {std::string(kGeneratedTag)});
  if (std::ranges::count(generated_, entry.id, &Entry::id) == 0) generated_.push_back(std::move(entry));
}

const Coverage::Ran* Coverage::find(const Entry& entry, const Candidate& kernel, bool only_kernel) const {
  for (auto [at, end] = ran_.equal_range(entry.id); at != end; ++at) {
    const Ran& ran = at->second;
    const auto is_this_kernel = [&](const std::string& name) {
      return name == kernel.name() || name == kernel.argument();
    };
    if (std::ranges::any_of(ran.kernels, is_this_kernel)) return &ran;
    // If each run has just one kernel, it may have been renamed.
    if (only_kernel && !ran.one_of_several && kernel.concerns(entry)) return &ran;
  }
  return nullptr;
}

WorkloadOptions Coverage::applied_to(WorkloadOptions options) const {
  if (ran_.empty()) return options;
  options.generated_earlier = generated_;
  options.must_run = [this, others = std::move(options.must_run), only_kernel = options.kernels.size() == 1](
                         const Entry& entry, const Candidate& kernel) {
    return find(entry, kernel, only_kernel) != nullptr || (others && others(entry, kernel));
  };
  return options;
}

const std::string* Coverage::file_that_ran(const Workload& workload, size_t task) const {
  if (const auto same_id = ran_.find(workload.id(task)); same_id != ran_.end())
    return &files_[same_id->second.file];
  const Candidate* kernel = workload.kernel(task);
  const Ran* ran =
      kernel != nullptr ? find(workload.entry(task), *kernel, workload.kernels().size() == 1) : nullptr;
  return ran != nullptr ? &files_[ran->file] : nullptr;
}

int64_t Coverage::not_selected(const Workload& workload) const {
  int64_t left = cases_;
  for (size_t task = 0; left > 0 && task < workload.size(); ++task)
    left -= file_that_ran(workload, task) != nullptr ? 1 : 0;
  return left;
}

}  // namespace opgate
