#include <algorithm>
#include <memory>

#include "harness/cli/options.hpp"
#include "harness/cli/run_flow.hpp"
#include "harness/mutate/mutation.hpp"

namespace opgate {
namespace {

constexpr int64_t kMostMutants = 100'000'000;

struct MutateArguments {
  RunArguments run;
  mutate::MutateOptions mutate;
};

int run_mutation(MutateArguments& arguments) {
  RunArguments& run = arguments.run;
  const std::string& backend = run.pool.backend.backend;
  if (run.workload.kernels.size() != 1) fail("mutate needs exactly one kernel, given with --kernel");
  if (pool_for(run.workload.kernels, run.pool).backend.backend != backend)
    fail("{}: mutate changes the source of a shader, so it needs a kernel in GLSL",
         run.workload.kernels.front());
  if (backend != "vulkan" && backend != "interpreter")
    fail("--backend: mutants run on vulkan or on the interpreter, not on {}", backend);
  if (arguments.mutate.required_percent > 100) fail("--min-caught: a percentage can't be above 100");
  arguments.mutate.check.then_on_backend = backend == "vulkan";
  run.workload.edge_sizes = true;
  run.verify = [&options = arguments.mutate](Workload& workload, Pool& pool, Run& results) {
    return mutate::mutate_kernel(workload, pool, results, options);
  };
  return run_and_report(run);
}

}  // namespace

Command mutate_command() {
  Command command{"mutate",
                  "Put small faults into a shader, and list those that no case catches",
                  {"opgate mutate --kernel softmax.json",
                   "opgate mutate --kernel matmul.json --seconds 120 --html mutants.html"}};
  const auto arguments = std::make_shared<MutateArguments>();
  RunArguments& run = arguments->run;
  mutate::MutateOptions& options = arguments->mutate;
  run.gate.command = command.name;

  add_workload_options(command, run.workload);
  std::erase_if(command.options,
                [](const Option& option) { return option.name == "--shard" || option.name == "--timings"; });
  command.list("--file", "GLOB", options.files, "Change only the source files whose path or name matches");
  command.number("--seconds", "S", options.seconds, "Start no further mutant after this many seconds");
  command.integer("--mutants", options.most_mutants, 1, kMostMutants,
                  "Stop when this many mutants have a verdict");
  command.number("--min-caught", "PERCENT", options.required_percent,
                 "Fail if a smaller share of the mutants is caught");
  add_steps_option(command, options.check.steps);
  add_pool_options(command, run.pool);
  std::ranges::find(command.options, "--backend", &Option::name)->help =
      "Where the mutants that the interpreter misses go next: vulkan (default), or interpreter for nowhere";
  add_shrink_option(command, run.shrink_seconds);
  add_report_options(command, run.reports);
  add_lcov_option(command, run.reports);
  command.flag("--verbose", run.verbose, "Print a line for each case, and every gap in the coverage");
  command.action = [arguments] { return run_mutation(*arguments); };
  return command;
}

}  // namespace opgate
