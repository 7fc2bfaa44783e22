#include "harness/select/workload.hpp"

#include <xxhash.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "harness/manifest/conditions.hpp"
#include "harness/manifest/preflight.hpp"
#include "harness/manifest/python_kernels.hpp"
#include "harness/select/generate.hpp"
#include "harness/select/shards.hpp"
#include "ops/graph/composite.hpp"
#include "ops/graph/registry.hpp"
#include "reports/render/text.hpp"
#include "support/os/system.hpp"
#include "support/text/tell.hpp"

namespace opgate {
namespace {

/// If a manifest accepts fewer shipped cases of an op than this, not counting empty ones, more are generated.
constexpr size_t kEnoughCases = 8;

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

/// Only the cases of a kernel's ops are checked later, so a case with a mistyped op would be dropped in
/// silence.
void check_op_names(const std::vector<Entry>& entries) {
  std::set<std::string> known;
  for (const Entry& entry : entries) {
    bool is_valid = !entry.ops.empty();
    for (const std::string& name : entry.ops) {
      try {
        if (known.insert(name).second) find_op(name);
      } catch (const Error&) {
        is_valid = false;
      }
    }
    if (!is_valid) entry.check();  // Throws the error, with its place in the file.
  }
}

/// The nodes of some of the chosen entries, spread over them. Explicit strides fit only one shape, so a node
/// that has them is left out.
std::vector<Node> sample_nodes(const Op& op, const std::vector<Entry>& entries,
                               std::span<const size_t> chosen) {
  constexpr size_t kSample = 24;
  const auto has_strides = [](const Value& value) { return value.desc.layout.kind == LayoutKind::strided; };
  std::vector<Node> nodes;
  for (size_t at = 0; at < chosen.size(); at += chosen.size() / kSample + 1) {
    const std::optional<Graph> graph = as_one_node(op, entries[chosen[at]].check().graph);
    if (graph && std::ranges::none_of(graph->values(), has_strides)) nodes.push_back(graph->nodes().front());
  }
  return nodes;
}

/// Whether a generated case could be selected. Only a glob's literal start is compared.
bool uses_generated_cases(const WorkloadOptions& options) {
  if (!options.paths.empty() || options.benchmarks) return false;
  const Selection& selection = options.selection;
  const std::string start = std::string(kGeneratedTag) + "/";
  const auto may_match = [&](const std::string& glob) {
    const std::string literal = glob.substr(0, glob.find_first_of("*?[\\"));
    return literal.starts_with(start) || (literal != glob && start.starts_with(literal));
  };
  return selection.selects_tags({std::string(kGeneratedTag)}) &&
         (selection.filters.empty() || std::ranges::any_of(selection.filters, may_match));
}

}  // namespace

/// What is known about one kernel while its cases are selected.
struct Workload::Survey {
  size_t kernel = 0;
  size_t concerned = 0;                            ///< The cases that have one of its ops.
  std::map<std::string, size_t> objections;        ///< How many of them each rule rejected.
  std::map<const Op*, std::vector<size_t>> taken;  ///< For each op, the accepted entries that are not empty.
  std::set<size_t> generated;                      ///< The generated entries that it was offered.
  int64_t outgrown = 0;
  bool searched = false;  ///< For cases to generate.
  manifest::Preflight preflight;
  std::map<std::vector<std::string>, size_t> pass_lists;  ///< Each has a number.

  size_t pass_list_of(const Plan& plan) {
    std::vector<std::string> names;
    for (const Dispatch& dispatch : plan.dispatches) {
      if (std::ranges::count(dispatch.live.workgroups, 0) == 0) names.push_back(dispatch.recorded.kernel);
    }
    return pass_lists.try_emplace(std::move(names), pass_lists.size()).first->second;
  }

  /// Whether the pass's own `when` is false for every case so far, on any device.
  bool misses(const manifest::Pass& pass, const manifest::Manifest& whole) const {
    return pass.when && !preflight.has_checked(pass) && !manifest::Contents(*pass.when, whole).reads_device;
  }

  std::string why_none_taken(const std::string& argument) const {
    const std::string search = searched ? "; a search found no other case that it takes" : "";
    if (objections.empty())
      return fmt::format("{}: none of the selected cases has this kernel's op{}", argument, search);
    const auto most =
        std::ranges::max_element(objections, {}, [](const auto& count) { return count.second; });
    return fmt::format(
        "{}: the kernel takes none of the {} cases of its op; the most, {}, are rejected by {}{}", argument,
        concerned, most->second, most->first, search);
  }
};

std::string shipped_suite() {
  namespace fs = std::filesystem;
  const fs::path folder = os::program_path().parent_path().parent_path() / "share/opgate/cases";
  if (!fs::is_directory(folder)) fail("{}: the shipped suite is not here; name a case file", folder.string());
  return fs::canonical(folder);
}

std::vector<Candidate> open_kernels(const std::vector<std::string>& arguments) {
  std::vector<Candidate> kernels;
  for (const std::string& argument : expand_kernels(arguments)) {
    if (std::ranges::count(kernels, argument, &Candidate::argument) == 0) kernels.emplace_back(argument);
  }
  return kernels;
}

const std::string& unique_name(const Candidate& kernel, std::span<const Candidate> kernels) {
  return std::ranges::count(kernels, kernel.name(), &Candidate::name) > 1 ? kernel.argument() : kernel.name();
}

Workload::Workload(WorkloadOptions options) : options_(std::move(options)) {
  // A case file may define the op of a kernel, and a kernel's manifest that of a case. No case is built yet.
  Catalog catalog = find_selected(options_);
  kernels_ = open_kernels(options_.kernels);
  entries_ = std::move(catalog.entries);
  // The parsed files have been freed. The results need one large block, which can't reuse that memory.
  os::release_freed_memory();
  for (size_t entry = 0; kernels_.empty() && entry < entries_.size(); ++entry) tasks_.push_back({entry});
  if (!kernels_.empty()) check_op_names(entries_);
  if (!kernels_.empty() && uses_generated_cases(options_)) {
    for (const Entry& entry : options_.generated_earlier) {
      if (options_.selection.selects_id(entry.id)) entries_.push_back(entry);
    }
  }
  for (size_t kernel = 0; kernel < kernels_.size(); ++kernel) add_tasks_of_kernel(kernel);
  if (entries_.empty()) {
    complaints_ = {catalog.found == 0 ? "no case was found"
                                      : fmt::format("no case is selected, of the {} found", catalog.found)};
  }
  if (!kernels_.empty()) order_tasks();
  if (!tasks_.empty()) warn_of_unused_selectors();
  keep_shard();
  if (!kernels_.empty()) return;
  for (const Task& task : tasks_) entries_[task.entry].check();
}

void Workload::offer(size_t entry, Survey& survey) {
  const Candidate& candidate = kernels_[survey.kernel];
  const Candidate::Fit fit = candidate.fit(entries_[entry], options_.seed);
  ++survey.concerned;
  for (const std::string& objection : fit.objections) ++survey.objections[objection];
  if (!fit.objections.empty()) return;
  const bool default_suite = options_.paths.empty() && !options_.all && !options_.benchmarks;
  if (default_suite && fit.plan && outgrows_grid(entries_[entry], *fit.plan)) {
    ++survey.outgrown;
    ++survey.objections["its grid, which would exceed the limit"];
    return;
  }
  tasks_.push_back({.entry = entry,
                    .kernel = survey.kernel,
                    .passes = fit.plan && fit.has_elements ? survey.pass_list_of(*fit.plan) : 0});
  if (fit.has_elements) survey.taken[fit.op].push_back(entry);
  if (!fit.plan) return;
  for (const std::string& warning : survey.preflight.check(*candidate.user(), *fit.plan))
    tell("warning: " + warning);
}

void Workload::offer_generated(const Op& op, const GenerateOptions& generation, Survey& survey) {
  const Candidate& candidate = kernels_[survey.kernel];
  survey.searched = true;
  std::string problem;
  for (const Case& generated : generate_cases(candidate, op, generation)) {
    if (!options_.selection.selects_id(generated.id)) continue;
    try {
      candidate.fit(generated, options_.seed);
    } catch (const Error& error) {
      problem = error.what();
      continue;
    }
    // Another kernel may have generated the same case.
    const size_t entry = std::ranges::find(entries_, generated.id, &Entry::id) - entries_.begin();
    if (entry == entries_.size())
      entries_.push_back(generated_entry(generated, {std::string(kGeneratedTag)}));
    if (survey.generated.insert(entry).second) offer(entry, survey);
  }
  if (!problem.empty())
    tell("warning: a generated case is left out, because `when` accepts it but an expression fails: " +
         problem);
}

void Workload::add_generated_tasks(Survey& survey) {
  const manifest::Manifest& kernel = *kernels_[survey.kernel].user();
  for (const Op* op : kernel.ops) {
    const bool lacks_cases = survey.taken[op].size() < kEnoughCases;
    if (!op->generate || !(lacks_cases || options_.all || options_.edge_sizes)) continue;
    GenerateOptions generation{.edge_sizes = true, .slow = options_.all};
    if (!lacks_cases) generation.count = 0;
    // The search for a value that the kernel reads on the host must start from the op's examples.
    if (!lacks_cases && kernel.read_values.empty()) {
      generation.like = sample_nodes(*op, entries_, survey.taken[op]);
    }
    offer_generated(*op, generation, survey);
  }
  for (const manifest::Pass& pass : kernel.passes) {
    for (const Op* op : kernel.ops) {
      if (op->generate && survey.misses(pass, kernel))
        offer_generated(*op, {.count = kEnoughCases, .pass = &pass}, survey);
    }
  }
}

void Workload::add_tasks_of_kernel(size_t kernel) {
  const Candidate& candidate = kernels_[kernel];
  const size_t before = tasks_.size();
  Survey survey{kernel};
  for (size_t entry = 0; entry < entries_.size(); ++entry) {
    const Entry& offered = entries_[entry];
    if (!offered.file().empty() && (candidate.concerns_nodes_of(offered) || candidate.concerns(offered)))
      offer(entry, survey);
  }
  if (candidate.user() != nullptr && uses_generated_cases(options_)) add_generated_tasks(survey);
  if (survey.outgrown > 0) {
    tell(
        fmt::format("warning: {} needs over {} workgroups on an axis for {}, which many devices refuse; only "
                    "--all runs those",
                    candidate.name(), kGuaranteedWorkgroups, counted(survey.outgrown, "large case")));
  }
  if (tasks_.size() == before) {
    complaints_.push_back(survey.why_none_taken(candidate.argument()));
  } else if (candidate.user() != nullptr) {
    warn_of_untested_parts(*candidate.user(), survey);
    if (const size_t taken = tasks_.size() - before; taken < survey.concerned) {
      notes_.push_back(
          fmt::format("{} accepts {} of the {} selected cases of its op; the others were not run",
                      unique_name(candidate, kernels_), taken, survey.concerned));
    }
  }
  if (options_.must_run && candidate.user() != nullptr) add_tasks_that_must_run(kernel, before);
}

void Workload::warn_of_untested_parts(const manifest::Manifest& kernel, const Survey& survey) const {
  // A user who narrows the selection expects that parts of the kernel are left out.
  if (!options_.selection.filters.empty() || !options_.selection.tags.empty() || options_.benchmarks) return;
  for (const Op* op : kernel.ops) {
    if (kernel.ops.size() > 1 && (!survey.taken.contains(op) || survey.taken.at(op).empty()))
      tell(
          fmt::format("warning: {} is not tested as {}: it takes no case of that op", kernel.name, op->name));
  }
  if (std::ranges::none_of(kernel.passes,
                           [&](const auto& pass) { return survey.preflight.has_checked(pass); }))
    return;  // Its plans depend on the device.
  for (const manifest::Pass& pass : kernel.passes) {
    if (!survey.misses(pass, kernel)) continue;
    tell(fmt::format("warning: the pass {} is not tested: its `when` is false for every case", pass.name));
  }
}

void Workload::warn_of_unused_selectors() const {
  const auto warn_unless = [&](std::string_view option, const std::string& value, const auto& selects) {
    if (std::ranges::none_of(tasks_, [&](const Task& task) { return selects(entries_[task.entry]); }))
      tell(fmt::format("warning: {} {} selects no case", option, dump_json(value)));
  };
  for (const std::string& glob : options_.selection.filters)
    warn_unless("--filter", glob, [&](const Entry& entry) { return glob_matches(glob, entry.id); });
  for (const std::string& tag : options_.selection.tags)
    warn_unless("--tag", tag, [&](const Entry& entry) { return holds(entry.tags, tag); });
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

bool Workload::takes_further_cases() const { return options_.shards == 1 && uses_generated_cases(options_); }

size_t Workload::add_task(Entry entry, const Candidate& kernel) {
  entries_.push_back(std::move(entry));
  tasks_.push_back(
      {entries_.size() - 1, static_cast<size_t>(&kernel - kernels_.data()), kernels_.size() > 1});
  ++selected_;
  return tasks_.size() - 1;
}

Job Workload::job(size_t task) const {
  return {.the_case = entry(task).to_job(),
          .kernel = kernels_.empty() ? "" : kernel(task)->argument(),
          .seed = options_.seed};
}

}  // namespace opgate
