#include "harness/gate/merge.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <span>

#include "harness/select/workload.hpp"
#include "reports/render/text.hpp"

namespace opgate {
namespace {

/// Throws Error unless all files have the same value. A null value means that a file does not record it.
void check_agree(std::span<const StoredResults> files, std::string_view what,
                 const std::function<Json(const Context&)>& value_of) {
  const StoredResults* first = nullptr;
  for (const StoredResults& other : files) {
    const Json value = value_of(other.results.context);
    if (value.is_null()) continue;
    if (first == nullptr) first = &other;
    if (value == value_of(first->results.context)) continue;
    fail("{} and {} can't be merged: they differ in {} ({} and {})", first->file, other.file, what,
         dump_json(value_of(first->results.context)), dump_json(value));
  }
}

/// A plugin may be in a different folder on each machine.
Json backend_of(const Context& context) {
  return context.backend.empty() ? Json() : Json(std::filesystem::path(context.backend).filename().string());
}

/// Null for a file from before opgate recorded its selection and its kernels.
Json selection_of(const Context& context) {
  return context.selection.empty() ? Json() : Json(context.selection);
}

Json kernels_of(const Context& context) {
  if (context.selection.empty()) return {};
  std::vector<std::string> kernels;
  kernels.reserve(context.kernels.size());
  for (const NamedKernel& kernel : context.kernels)
    kernels.push_back(kernel.digest.empty() ? kernel.name
                                            : fmt::format("{} (contents {})", kernel.name, kernel.digest));
  std::ranges::sort(kernels);
  return kernels;
}

/// Returns a message if two files have the same case, and otherwise an empty string.
std::string shared_case(std::span<const StoredResults> files) {
  std::map<std::string_view, const std::string*> homes;
  for (const StoredResults& stored : files) {
    for (const Result& result : stored.results.results) {
      const auto [home, is_new] = homes.emplace(result.id, &stored.file);
      if (!is_new)
        return fmt::format("{} and {} both hold the case {}", *home->second, stored.file,
                           dump_json(result.id));
    }
  }
  return "";
}

/// Returns a message if a shard is missing or incomplete. The shards must be sorted, with no repeats.
std::string gap_in_shards(std::span<const StoredResults> shards) {
  const int64_t count = shards.front().results.context.shards;
  for (int64_t i = 0; i < count; ++i) {
    if (i == std::ssize(shards) || shards[i].results.context.shard != i + 1) {
      return fmt::format("shard {}/{} is missing", i + 1, count);
    }
    if (!shards[i].results.context.complete) {
      return fmt::format("{}: shard {}/{} is incomplete", shards[i].file, i + 1, count);
    }
  }
  return "";
}

template <class T, class Key = std::identity>
void add_new(std::vector<T>& list, const std::vector<T>& more, Key key = {}) {
  for (const T& item : more) {
    if (std::ranges::count(list, std::invoke(key, item), key) == 0) list.push_back(item);
  }
}

/// Joins parts that have no id in common. The last part gives the settings that are not combined.
Results joined(std::vector<Results> parts) {
  Results whole{.context = parts.back().context};
  Context& context = whole.context;
  context.shard = context.shards = 1;
  context.left_out = 0;
  context.notes.clear();
  context.dispatches.reset();
  std::vector<std::string> devices;
  for (Results& part : parts) {
    const Context& own = part.context;
    if (!own.device.empty()) add_new(devices, {own.device});
    if (context.driver.empty()) context.driver = own.driver;
    context.seconds = std::max(context.seconds, own.seconds);
    context.left_out += own.left_out;
    if (own.dispatches) {
      const DispatchTotals sum = context.dispatches.value_or(DispatchTotals());
      context.dispatches = {sum.checked + own.dispatches->checked, sum.sampled + own.dispatches->sampled,
                            sum.skipped + own.dispatches->skipped,
                            sum.unsupported + own.dispatches->unsupported};
    }
    context.complete = context.complete && own.complete;
    context.allow_weak = context.allow_weak && own.allow_weak;
    context.strict = context.strict || own.strict;
    context.baseline_incomplete = context.baseline_incomplete || own.baseline_incomplete;
    if (!context.threshold) context.threshold = own.threshold;
    if (context.compared.empty()) context.compared = own.compared;
    add_new(context.kernels, own.kernels, &NamedKernel::name);
    add_new(context.complaints, own.complaints);
    add_new(context.notes, own.notes);
    add_new(whole.sources, part.sources, &SourceFile::file);
    add_coverage(whole.coverage, part.coverage);
    std::ranges::move(part.results, std::back_inserter(whole.results));
  }
  context.device = fmt::to_string(fmt::join(devices, " + "));
  return whole;
}

Results joined_shards(std::vector<StoredResults> shards, bool partial) {
  check_agree(shards, "their seeds", &Context::seed);
  check_agree(shards, "their kernels", kernels_of);
  check_agree(shards, "how many cases were selected", &Context::selected);
  check_agree(shards, "which cases were selected", selection_of);
  const auto index = [](const StoredResults& shard) { return shard.results.context.shard; };
  std::ranges::stable_sort(shards, {}, index);
  if (const auto twice = std::ranges::adjacent_find(shards, {}, index); twice != shards.end()) {
    fail("shard {}/{} is repeated, in {} and {}", index(*twice), twice->results.context.shards, twice->file,
         std::next(twice)->file);
  }
  if (const std::string overlap = shared_case(shards); !overlap.empty()) fail("{}", overlap);

  std::string gap = gap_in_shards(shards);
  std::vector<Results> parts;
  for (StoredResults& shard : shards) {
    Results& part = parts.emplace_back(std::move(shard.results));
    // An empty shard complains that it is empty, which is no fault of the whole run.
    if (part.results.empty() && part.context.selected > 0) part.context.complaints.clear();
  }
  Results whole = joined(std::move(parts));
  if (gap.empty() && std::ssize(whole.results) < whole.context.selected - whole.context.left_out) {
    gap = fmt::format("the shards hold {} of the {} selected cases", whole.results.size(),
                      whole.context.selected);
  }
  if (!gap.empty() && !partial)
    fail("{}; use --partial to report the other shards as an incomplete run", gap);
  whole.context.complete = gap.empty();
  return whole;
}

/// Picks the latest result of each case on each kernel. It must be given the runs newest first.
class LatestResults {
 public:
  /// The part of the run that no later run replaces.
  Results take(const Results& run) {
    Results part{.context = run.context, .sources = run.sources};
    // A file from before opgate recorded its kernels is taken to be of the same kernel as the later runs.
    const bool names_kernels = !run.context.selection.empty() || !run.context.kernels.empty();
    std::vector<std::pair<std::string, std::string>> taken;
    for (const Result& result : run.results) {
      std::string key = case_key(result, run.context);
      if (const auto later = kernels_of_case_.find(key);
          later != kernels_of_case_.end() && (!names_kernels || later->second.contains(result.kernel))) {
        ++replaced;
        replaced_failures += is_failure(result.status) ? 1 : 0;
        continue;
      }
      taken.emplace_back(std::move(key), result.kernel);
      Result& kept = part.results.emplace_back(result);
      while (!ids_.insert(kept.id).second) kept.id += suffix_for(result, run.context);
    }
    for (const auto& [key, kernel] : taken) kernels_of_case_[key].insert(kernel);
    return part;
  }

  int64_t replaced = 0;
  int64_t replaced_failures = 0;

 private:
  /// In `fuzz`, the same id with another seed is another case.
  static std::string case_key(const Result& result, const Context& context) {
    const std::string suffix = std::string(kKernelInId) + result.kernel;
    const std::string id =
        result.id.substr(0, result.id.size() - (result.id.ends_with(suffix) ? suffix.size() : 0));
    return context.command == "fuzz" ? fmt::format("{}\n{}", id, context.seed) : id;
  }

  static std::string suffix_for(const Result& result, const Context& context) {
    if (context.command == "fuzz") return fmt::format("/seed={}", context.seed);
    return std::string(kKernelInId) + (result.kernel.empty() ? "built-in" : result.kernel);
  }

  std::map<std::string, std::set<std::string>> kernels_of_case_;
  std::set<std::string> ids_;
};

std::vector<Results> latest_with_history(std::vector<StoredResults> files) {
  std::ranges::stable_sort(files, {}, [](const StoredResults& file) { return file.results.context.date; });
  LatestResults latest;
  std::vector<Results> parts;
  for (size_t index = files.size(); index-- > 0;) {
    const Results& run = files[index].results;
    Results part = latest.take(run);
    // A run that ran nothing has nothing to replace, and whatever failed it must still count.
    if (!part.results.empty() || run.results.empty()) parts.insert(parts.begin(), std::move(part));
  }
  const int64_t of_last_run = std::ssize(parts.back().results);
  Results whole = joined(std::move(parts));
  // The shaders may have changed between the runs.
  whole.coverage = files.back().results.coverage;
  std::vector<SourceFile> sources = files.back().results.sources;
  add_new(sources, whole.sources, &SourceFile::file);
  whole.sources = std::move(sources);
  whole.context.selected = std::ssize(whole.results) + whole.context.left_out;

  std::vector<Results> runs;
  if (latest.replaced > 0) {
    std::vector<std::string>& notes = whole.context.notes;
    if (const int64_t older = std::ssize(whole.results) - of_last_run; older > 0)
      notes.push_back(fmt::format("{} came from earlier runs, because the last run did not repeat them",
                                  counted(older, "result")));
    if (latest.replaced_failures > 0)
      notes.push_back(fmt::format("later results of the same cases replaced {}",
                                  counted(latest.replaced_failures, "earlier failure")));
    for (StoredResults& file : std::span(files).first(files.size() - 1))
      runs.push_back(std::move(file.results));
  }
  runs.push_back(std::move(whole));
  return runs;
}

}  // namespace

std::vector<Results> merge_results(std::vector<StoredResults> files, bool partial) {
  check_agree(files, "the commands that made them", &Context::command);
  check_agree(files, "their numbers of shards", &Context::shards);
  check_agree(files, "their backends", backend_of);
  if (files.size() > 1 && files.front().results.context.command == "mutate")
    fail("the results of several runs of `opgate mutate` can't be merged");
  std::vector<Results> runs;
  if (files.front().results.context.shards > 1) {
    runs.push_back(joined_shards(std::move(files), partial));
  } else if (files.size() == 1) {
    runs.push_back(std::move(files[0].results));
  } else {
    check_agree(files, "their devices", &Context::device);
    if (files.front().results.context.command != "fuzz" && shared_case(files).empty())
      check_agree(files, "their seeds", &Context::seed);
    runs = latest_with_history(std::move(files));
  }
  return runs;
}

}  // namespace opgate
