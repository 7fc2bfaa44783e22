#include "harness/cli/run_flow.hpp"

#include <algorithm>
#include <filesystem>

#include "harness/cli/options.hpp"
#include "harness/gate/conclude.hpp"
#include "harness/gate/journal.hpp"
#include "harness/gate/outputs.hpp"
#include "harness/gate/reproduce.hpp"
#include "harness/gate/watch.hpp"
#include "reports/render/render.hpp"
#include "support/os/interrupt.hpp"
#include "support/text/tell.hpp"

namespace opgate {
namespace {

constexpr int64_t kMaxRetries = 100;

CommandInputs inputs_of_run(const RunArguments& arguments) {
  return inputs_of(arguments.workload, arguments.pool, arguments.reports);
}

/// The devices that `--device` named, without repeats. A worker expands `all`, because that needs a driver.
std::vector<std::string> chosen_devices(const RunArguments& arguments) {
  std::vector<std::string> devices;
  for (const std::string& device : arguments.devices) {
    if (std::ranges::count(devices, device) == 0) devices.push_back(device);
  }
  if (std::ranges::count(devices, "all") == 0) return devices;
  if (devices.size() > 1 || pool_for(arguments.workload.kernels, arguments.pool).backend.backend != "vulkan")
    fail("--device all needs the Vulkan backend, and can't be combined with another --device");
  const Reply reply = Pool(arguments.pool).call({.action = "gpus"});
  if (reply.data.is_null()) throw NoDevice("the devices can't be listed: " + reply.result.message);
  return JsonReader(reply.data, "the list of devices").strings();
}

/// The key leaves out the expectations, because the journal stores results before they are applied.
std::string journal_key(const RunArguments& arguments, Pool& pool) {
  const WorkloadOptions& workload = arguments.workload;
  const Selection& selection = workload.selection;
  const PoolOptions& options = pool.options();
  Json devices;
  for (size_t i = 0; i < pool.device_count(); ++i)
    devices.push_back(
        Json::Array{pool.options(i).backend.device, pool.device(i).name, pool.device(i).driver});
  return dump_json(Json::Array{std::filesystem::current_path().string(), workload.paths, selection.filters,
                               selection.excludes, selection.tags, workload.kernels, workload.seed,
                               workload.shard, workload.shards, options.backend.backend,
                               options.backend.validate, options.timeout, devices, arguments.gate.command,
                               arguments.gate.retries, arguments.settings});
}

/// The part of a run that is kept after its cases and workers are freed.
struct Finished {
  Results results;
  Ending ending;
  Journal journal;
};

Finished run_cases(const RunArguments& arguments) {
  // The pool starts first, so that the driver loads while the cases are checked.
  Pool pool(pool_for(arguments.workload.kernels, arguments.pool), chosen_devices(arguments));
  std::string contents = content_digest(inputs_of_run(arguments));
  Workload workload(arguments.gate.coverage.applied_to(arguments.workload));
  pool.start_workers(workload.size());
  Run run(workload, pool, arguments.gate);
  Journal journal(arguments.workload.out, workload.size() > 0 ? journal_key(arguments, pool) : "",
                  std::move(contents));
  if (arguments.resume) {
    const size_t taken = run.resume(journal.recover());
    tell(taken > 0 ? fmt::format("resuming, with {} of {} cases done", taken, workload.size())
                   : "starting afresh: there is no unfinished run with the same options and files");
  }
  catch_interrupts();
  run.on_verdict([&](const Result& verdict) { journal.add(verdict); });
  const Ending ending = arguments.verify(workload, pool, run);
  run.reproduce_failures(arguments.shrink_seconds);
  return {std::move(run).finish(), ending, std::move(journal)};
}

int run_once(const RunArguments& arguments) {
  check_reports(arguments.reports, inputs_of_run(arguments), arguments.workload, arguments.gate);
  auto [results, ending, journal] = run_cases(arguments);
  const int status = conclude(results, arguments.reports, arguments.verbose);
  if (ending == Ending::finished || ending == Ending::stopped) journal.discard();
  return status;
}

[[noreturn]] void run_on_each_change(const RunArguments& arguments) {
  CommandInputs list = inputs_of_run(arguments);
  list.files = arguments.gate.expectation_files;
  list.files.push_back(arguments.pool.backend.backend);
  std::vector<std::string> stored_runs = arguments.gate.coverage.files();
  stored_runs.push_back(arguments.workload.timings_file);
  while (true) {
    const Watch watch(list);  // Started before the run, so that it sees edits made during the run.
    exit_status_of([&] {
      const EarlierReports earlier(arguments.reports.wanted(), stored_runs);
      return run_once(arguments);
    });
    tell("watching for changes; press Ctrl-C to stop");
    const std::string changed = watch.wait();
    die_if_interrupted();
    tell(changed + " changed");
  }
}

}  // namespace

void add_run_options(Command& command, RunArguments& arguments) {
  add_gate_options(command, arguments.gate);
  command.integer("--retries", arguments.gate.retries, 0, kMaxRetries,
                  "Run a failed case again up to N times; if it then passes, it is marked flaky");
  add_shrink_option(command, arguments.shrink_seconds);
  add_report_options(command, arguments.reports);
  command.flag("--verbose", arguments.verbose, "Print a line for each case, even in a large run");
  command.flag("--resume", arguments.resume, "Continue a run that was interrupted");
  command.flag("--watch", arguments.watch, "Run again whenever a kernel or a case changes");
}

int run_and_report(const RunArguments& arguments) {
  if (arguments.watch) run_on_each_change(arguments);
  return run_once(arguments);
}

}  // namespace opgate
