#include <memory>

#include "harness/check/gating.hpp"
#include "harness/cli/options.hpp"
#include "harness/cli/run_flow.hpp"

namespace opgate {

Command run_command() {
  Command command{
      "run",
      "Run cases and check their results",
      {"opgate run --filter 'softmax/*'", "opgate run cases/ --kernel softmax.json --junit report.xml"}};
  const auto arguments = std::make_shared<RunArguments>();
  add_workload_options(command, arguments->workload);
  add_pool_options(command, arguments->pool, &arguments->devices);
  add_run_options(command, *arguments);
  arguments->verify = [](const Workload& workload, Pool& pool, Run& run) {
    const Ending ending = run.verify_all();
    if (ending == Ending::finished && run.has_no_failure()) warn_of_findings(workload, pool, run);
    return ending;
  };
  command.action = [arguments] { return run_and_report(*arguments); };
  return command;
}

}  // namespace opgate
