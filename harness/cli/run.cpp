#include "harness/gate/run.hpp"

#include <algorithm>
#include <filesystem>
#include <memory>

#include "harness/cli/options.hpp"
#include "harness/gate/journal.hpp"
#include "harness/gate/reproduce.hpp"
#include "harness/gate/watch.hpp"
#include "reports/render/render.hpp"
#include "support/os/interrupt.hpp"
#include "support/text/tell.hpp"

namespace opgate {
namespace {

constexpr int64_t kMaxRetries = 100;

struct RunArguments {
  WorkloadOptions workload;
  PoolOptions pool;
  std::vector<std::string> devices;
  GateOptions gate;
  ReportPaths reports;
  int64_t shrink_seconds = kShrinkSeconds;
  bool verbose = false;
  bool watch = false;
  bool resume = false;
};

WatchList inputs_of(const RunArguments& arguments) {
  const auto& [json, junit, markdown, html] = arguments.reports;
  const WorkloadOptions& workload = arguments.workload;
  return {.cases = workload.paths.empty() ? std::vector{shipped_suite()} : workload.paths,
          .kernels = workload.kernels,
          .files = {arguments.pool.backend.backend, arguments.pool.program},
          .ignored = {workload.out, json, junit, markdown, html}};
}

/// What `--device` named, each once. A worker is asked what `all` stands for, since that takes a driver.
std::vector<std::string> chosen_devices(const RunArguments& arguments) {
  std::vector<std::string> devices;
  for (const std::string& device : arguments.devices) {
    if (std::ranges::count(devices, device) == 0) devices.push_back(device);
  }
  if (std::ranges::count(devices, "all") == 0) return devices;
  if (devices.size() > 1 || arguments.pool.backend.backend != "vulkan")
    fail("--device all stands alone, and is for the Vulkan backend");
  const Reply reply = Pool(arguments.pool).call({.action = "gpus"});
  if (reply.data.is_null()) throw NoDevice("the devices can't be listed: " + reply.result.message);
  return JsonReader(reply.data, "the list of devices").strings();
}

/// Expectations are not in it: the journal holds verdicts as they were before those.
std::string journal_key(const WorkloadOptions& workload, Pool& pool) {
  const Selection& selection = workload.selection;
  const PoolOptions& options = pool.options();
  Json devices;
  for (size_t i = 0; i < pool.device_count(); ++i)
    devices.push_back(
        Json::Array{pool.options(i).backend.device, pool.device(i).name, pool.device(i).driver});
  return dump_json(Json::Array{std::filesystem::current_path().string(), workload.paths, selection.filters,
                               selection.excludes, selection.tags, workload.kernels, workload.seed,
                               workload.shard, workload.shards, options.backend.backend,
                               options.backend.validate, options.timeout, devices});
}

/// What is left of a run when its cases and workers are gone.
struct Finished {
  Results results;
  Ending ending;
  Journal journal;
  std::vector<std::string> complaints;
};

Finished run_cases(const RunArguments& arguments) {
  const auto begun = std::chrono::system_clock::now();
  // First, so that the driver loads while the cases are checked.
  Pool pool(arguments.pool, chosen_devices(arguments));
  const Workload workload(arguments.workload);
  Run run(workload, pool, arguments.gate);
  Journal journal(arguments.workload.out, workload.size() > 0 ? journal_key(arguments.workload, pool) : "",
                  begun);
  if (arguments.resume) {
    const size_t taken = run.resume(journal.recover(Watch(inputs_of(arguments)).last_change()));
    tell(taken > 0 ? fmt::format("resuming, with {} of {} cases done", taken, workload.size())
                   : "starting afresh: no run with these options and files was cut short");
  }
  catch_interrupts();
  const Ending ending = run.verify_all([&](const Result& verdict) { journal.add(verdict); });
  run.reproduce_failures(arguments.shrink_seconds);
  return {std::move(run).finish(), ending, std::move(journal), workload.complaints()};
}

int run_once(const RunArguments& arguments) {
  check_report_paths(arguments.reports);
  auto [results, ending, journal, complaints] = run_cases(arguments);
  publish(results, arguments.reports, arguments.verbose);
  if (ending == Ending::finished || ending == Ending::stopped) journal.discard();
  for (const std::string& complaint : complaints) tell(complaint);
  return gate_passes(results) ? kExitPassed : kExitFailed;
}

[[noreturn]] void run_on_each_change(const RunArguments& arguments) {
  WatchList list = inputs_of(arguments);
  list.files = arguments.gate.expectation_files;
  list.files.push_back(arguments.pool.backend.backend);
  while (true) {
    const Watch watch(list);  // First, so that an edit during the run counts.
    exit_status_of([&] { return run_once(arguments); });
    tell("watching for changes; Ctrl-C ends it");
    const std::string changed = watch.wait();
    die_if_interrupted();
    tell(changed + " changed");
  }
}

}  // namespace

Command run_command() {
  Command command{
      "run",
      "Run cases and give verdicts",
      {"opgate run --filter 'softmax/*'", "opgate run cases/ --kernel softmax.json --junit report.xml"}};
  const auto arguments = std::make_shared<RunArguments>();
  add_workload_options(command, arguments->workload);
  add_pool_options(command, arguments->pool, &arguments->devices);
  add_gate_options(command, arguments->gate);
  command.integer("--retries", arguments->gate.retries, 0, kMaxRetries,
                  "Run a failed case again; a pass is marked flaky");
  add_shrink_option(command, arguments->shrink_seconds);
  add_report_options(command, arguments->reports);
  command.flag("--verbose", arguments->verbose, "Print a line for each case, however many there are");
  command.flag("--resume", arguments->resume, "Go on with a run that was cut short");
  command.flag("--watch", arguments->watch, "Run again whenever a shader, manifest or case changes");
  command.action = [arguments] {
    if (arguments->watch) run_on_each_change(*arguments);
    return run_once(*arguments);
  };
  return command;
}

}  // namespace opgate
