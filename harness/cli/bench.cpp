

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <sstream>

#include "backends/python/host.hpp"
#include "harness/bench/google_json.hpp"
#include "harness/bench/rounds.hpp"
#include "harness/cli/compare_options.hpp"
#include "harness/cli/options.hpp"
#include "harness/gate/conclude.hpp"
#include "harness/gate/inputs.hpp"
#include "harness/gate/run.hpp"
#include "harness/manifest/python_kernels.hpp"
#include "harness/manifest/settings.hpp"
#include "support/os/interrupt.hpp"
#include "support/os/system.hpp"
#include "support/text/tell.hpp"

namespace opgate {
namespace {

constexpr int64_t kMaxRepetitions = 10'000;
constexpr size_t kMaxTunedKernels = 1000;

struct BenchArguments {
  WorkloadOptions workload{.benchmarks = true};
  BenchOptions bench;
  GateOptions gate{.command = "bench"};
  ReportPaths reports;
  std::string against;
  std::vector<std::string> tunings;
};

/// One kernel for each pair of a kernel and a value in `tuning`, which has the form NAME=VALUE,VALUE...
std::vector<std::string> tuned_kernels(const std::vector<std::string>& kernels, const std::string& tuning) {
  const size_t equals = tuning.find('=');
  if (equals == 0 || equals == std::string::npos || equals + 1 == tuning.size()) {
    fail("--tune: expected NAME=VALUE,VALUE..., not \"{}\"", tuning);
  }
  if (kernels.empty()) fail("--tune needs a manifest, given with --kernel");
  std::vector<std::string> tuned;
  for (const std::string& kernel : kernels) {
    const bool has_settings =
        std::filesystem::path(kernel).filename().string().find('#') != std::string::npos;
    std::istringstream values(tuning.substr(equals + 1));
    for (std::string value; std::getline(values, value, ',');) {
      tuned.push_back(kernel + (has_settings ? ',' : '#') + tuning.substr(0, equals + 1) + value);
    }
    if (tuned.size() > kMaxTunedKernels) fail("--tune: more than the limit of {} settings", kMaxTunedKernels);
  }
  return tuned;
}

WorkloadOptions bench_workload(const BenchArguments& arguments) {
  WorkloadOptions options = arguments.workload;
  for (const std::string& tuning : arguments.tunings)
    options.kernels = tuned_kernels(options.kernels, tuning);
  Selection& selection = options.selection;
  if (options.paths.empty() && !options.all && selection.tags.empty() && selection.filters.empty()) {
    selection.excluded_tags.emplace_back("slow");
  }
  return options;
}

/// Maps the argument of each kernel under test to its baseline. With no `--kernel`, the one key is empty.
std::map<std::string, Candidate> baselines_of(const std::vector<std::string>& kernels,
                                              const std::string& other) {
  std::map<std::string, Candidate> baselines;
  for (const std::string& kernel : kernels.empty() ? std::vector<std::string>(1) : expand_kernels(kernels))
    baselines.emplace(kernel, baseline_for(kernel, other));
  return baselines;
}

/// `other` is a plugin, another build of opgate, or anything that --kernel accepts.
Baseline baseline_named(const std::string& other, const std::vector<std::string>& kernels,
                        PoolOptions workers) {
  const std::filesystem::path path = other;
  if (path.extension() == ".so") {
    workers.backend.backend = other;
    return {workers, ""};
  }
  if (path.extension() != ".json" && !is_python_kernel(other) && std::filesystem::is_regular_file(path) &&
      os::is_executable(other)) {
    workers.program = std::filesystem::absolute(path);
    return {pool_for(kernels, workers)};
  }
  std::vector<std::string> old;
  for (const auto& entry : baselines_of(kernels, other)) old.push_back(entry.second.argument());
  // The backend's options are for the kernels under test, and mean something else to Python.
  if (is_python_kernel(other) && std::ranges::none_of(kernels, is_python_kernel)) workers.backend = {};
  return {pool_for(old, workers), other};
}

/// A case that the baseline's manifest takes must be compared, even if the new kernel does not take it. A
/// built-in kernel and PyTorch have no `when`, so they do not say which cases the new kernel ought to take.
WorkloadOptions with_cases_of(const Baseline& baseline, WorkloadOptions options) {
  if (baseline.kernel.value_or("").empty()) return options;
  if (manifest::path_of(*baseline.kernel) == python::kTorch) return options;
  options.must_run = [baselines = baselines_of(options.kernels, *baseline.kernel), seed = options.seed](
                         const Entry& entry, const Candidate& kernel) {
    const Candidate& old = baselines.at(kernel.argument());
    return old.user() != nullptr && old.concerns(entry) && old.fit(entry, seed).objections.empty();
  };
  return options;
}

/// Refuses settings with which the comparison could never fail, or would be with the wrong kernel.
void check_comparison(const BenchOptions& options, const Workload& workload) {
  if (options.repetitions > 0 && options.repetitions < static_cast<int64_t>(kFewestRepetitions)) {
    fail("--against needs --repetitions {} or more; with {}, no change in time could ever be decided",
         kFewestRepetitions, options.repetitions);
  }
  if (options.against->kernel.value_or("").empty() || workload.size() == 0) return;
  // A case of another op would run on that op's default kernel.
  const Candidate old = baselines_of(workload.options().kernels, *options.against->kernel).begin()->second;
  for (size_t task = 0; task < workload.size(); ++task) {
    if (old.user() != nullptr || old.concerns(workload.entry(task))) return;
  }
  fail("--against: the kernel {} runs none of the ops of the selected cases", old.name());
}

Results time_workload(const Workload& workload, const BenchOptions& options, const GateOptions& gate) {
  Pool device_query(options.workers);  // This pool only reports the device's name.
  Run run(workload, device_query, gate);
  std::vector<Job> jobs(workload.size());
  for (size_t task = 0; task < jobs.size(); ++task) jobs[task] = workload.job(task);

  catch_interrupts();
  Timings timings = run_rounds(jobs, options, [&](size_t task, const Result& result) {
    return gate.fail_fast && is_failure(run.record(task, result).status);
  });
  for (size_t task = 0; task < jobs.size(); ++task) {
    if (!timings.results[task]) continue;
    const Result& result = run.record(task, std::move(*timings.results[task]));
    const std::string& case_id = workload.entry(task).id;
    if (result.timing && result.id != case_id) run.result(task)->timing->contest = case_id;
  }
  run.reproduce_failures(0);  // No shrinking: its attempts would not use the exact fills.

  Results results = std::move(run).finish();
  Context& context = results.context;
  context.complete = context.complete && timings.complete;
  set_peaks(context, timings.peaks);
  if (options.against) {
    context.threshold = options.rule.threshold;
    context.strict = options.rule.strict;
    context.compared = "bench";
  }
  return results;
}

int bench_once(const BenchArguments& arguments) {
  BenchOptions options = arguments.bench;
  WorkloadOptions selection = bench_workload(arguments);
  CommandInputs inputs = inputs_of(selection, options.workers, arguments.reports);
  options.workers = pool_for(selection.kernels, options.workers);
  if (!arguments.against.empty()) {
    options.against = baseline_named(arguments.against, selection.kernels, arguments.bench.workers);
    (options.against->kernel.value_or("").empty() ? inputs.files : inputs.kernels)
        .push_back(arguments.against);
    selection = with_cases_of(*options.against, std::move(selection));
  }
  if (options.rule.strict && !options.against) tell("warning: --strict has no effect without --against");
  check_reports(arguments.reports, inputs, selection, arguments.gate);
  const Workload workload(arguments.gate.coverage.applied_to(selection));
  if (options.against) check_comparison(options, workload);

  Results results = time_workload(workload, options, arguments.gate);
  return conclude(results, arguments.reports, true, {},
                  arguments.reports.json.empty() ? Json() : google_benchmark_json(results));
}

}  // namespace

Command bench_command() {
  Command command{
      "bench",
      "Verify cases, then time them",
      {"opgate bench --tag language --json today.json", "opgate bench --kernel new.json --against old.json",
       "opgate bench --kernel softmax.json --tune LANES=32,64,128"}};
  const auto arguments = std::make_shared<BenchArguments>();
  BenchOptions& bench = arguments->bench;
  add_workload_options(command, arguments->workload);
  add_pool_options(command, bench.workers);
  std::ranges::find(command.options, "--jobs", &Option::name)->help =
      "How many workers verify the cases (default: one for four cores, up to 4). Cases are timed one at a "
      "time";
  command.integer(
      "--repetitions", bench.repetitions, 1, kMaxRepetitions,
      "How many worker processes time each case (default 10, or up to 40 if the times are noisy)");
  command.number("--warmup", "SECONDS", bench.warmup_seconds,
                 "The warm-up time before each repetition (default 0.15 on a GPU, otherwise 0.03)");
  command.number("--budget", "SECONDS", bench.budget_seconds,
                 "The longest time that one repetition collects samples (default 0.1)");
  command.flag("--cold", bench.cold, "Empty the device's cache before each run");
  command.list("--tune", "NAME=V,V...", arguments->tunings,
               "Time the kernel with each value of a macro, a `let` name or a specialization constant");
  const auto take_baseline = [&against = arguments->against](const std::string& other) {
    // An unset shell variable must not turn the comparison off.
    if (other.empty()) fail("the baseline is empty");
    if (!against.empty()) fail("there can be only one baseline");
    against = other;
  };
  command
      .custom(
          "--against", "OTHER", take_baseline,
          "Also time a baseline (a kernel, `torch`, a plugin or another opgate program), and compare with it")
      .repeatable = true;
  add_comparison_options(command, bench.rule);
  add_gate_options(command, arguments->gate);
  add_report_options(command, arguments->reports);
  command.action = [arguments] { return bench_once(*arguments); };
  return command;
}

}  // namespace opgate
