#include <algorithm>
#include <memory>

#include "backends/interpreter/devices.hpp"
#include "harness/check/gating.hpp"
#include "harness/cli/check_program.hpp"
#include "harness/cli/options.hpp"
#include "harness/cli/run_flow.hpp"

namespace opgate {
namespace {

struct CheckArguments {
  RunArguments run;
  CheckOptions check;
  std::vector<std::string> device_names;  ///< Of simulated devices, or of a plugin's.
};

void add_simulated_device(const std::string& name, std::vector<std::string>& devices) {
  const std::string known = name == "all" ? name : interpreter::find_device(name).name;
  if (std::ranges::count(devices, known) == 0) devices.push_back(known);
}

int check_cases(CheckArguments& arguments) {
  RunArguments& run = arguments.run;
  if (!run.reports.lcov.empty() && run.workload.kernels.empty())
    fail("--lcov needs a kernel, given with --kernel");
  CheckOptions& check = arguments.check;
  for (const std::string& name : arguments.device_names) add_simulated_device(name, check.devices);
  if (std::ranges::count(check.devices, "all") > 0) check.devices.clear();
  if (check.devices.size() == 1) run.pool.backend.device = check.devices.front();
  run.settings = Json::Array{check.devices, check.steps};
  run.workload.edge_sizes = true;
  run.verify = [&check](Workload& workload, Pool& pool, Run& results) {
    return check_all(workload, pool, results, check).ending;
  };
  return run_and_report(run);
}

}  // namespace

Command check_command() {
  Command command{
      "check",
      "Find races, stray accesses and other bugs that a real device can hide",
      {"opgate check --kernel softmax.json", "opgate check --kernel softmax.json --sarif findings.sarif",
       "opgate check cases.json --kernel softmax.json --device subgroup-64"}};
  const auto arguments = std::make_shared<CheckArguments>();
  RunArguments& run = arguments->run;
  CheckOptions& check = arguments->check;
  run.gate.command = command.name;
  run.pool.backend.backend = "interpreter";

  add_workload_options(command, run.workload);
  command.list(
      "--device", "NAME", arguments->device_names,
      "Use only this simulated device, such as subgroup-64 (default: all). Repeat it to name several");
  add_steps_option(command, check.steps);
  command.text(
      "--backend", "NAME", run.pool.backend.backend,
      "What runs the cases: interpreter (default), or the path of a plugin whose dispatches are checked");
  command.custom(
      "--validate", "", [](const std::string&) {}, "Has no effect: check always validates the SPIR-V");
  add_worker_options(command, run.pool);
  add_run_options(command, run);
  add_lcov_option(command, run.reports);
  command.action = [arguments] { return check_cases(*arguments); };
  add_program_modes(command, run, check.steps);
  return command;
}

}  // namespace opgate
