#include <memory>

#include "harness/cli/options.hpp"
#include "harness/fuzz/campaign.hpp"
#include "harness/gate/conclude.hpp"
#include "harness/gate/outputs.hpp"
#include "harness/gate/sources.hpp"
#include "support/os/interrupt.hpp"

namespace opgate {
namespace {

constexpr int64_t kMaxExamples = 1'000'000'000;

struct FuzzArguments {
  FuzzOptions fuzz;
  PoolOptions pool;
  ReportPaths reports;
  bool allow_weak = false;
};

int run_fuzz(const FuzzArguments& arguments) {
  check_reports(arguments.reports,
                {.kernels = arguments.fuzz.workload.kernels, .files = {arguments.pool.backend.backend}});
  Pool pool(pool_for(arguments.fuzz.workload.kernels, arguments.pool));
  catch_interrupts();
  Results results = fuzz(arguments.fuzz, pool);
  results.context.allow_weak = arguments.allow_weak;
  attach_sources(results);
  return conclude(results, arguments.reports);
}

}  // namespace

Command fuzz_command() {
  Command command{
      "fuzz",
      "Verify random cases, and shrink those that fail",
      {"opgate fuzz softmax sum --examples 500", "opgate fuzz --kernel softmax.json --seconds 60"}};
  const auto arguments = std::make_shared<FuzzArguments>();
  FuzzOptions& options = arguments->fuzz;
  command.list("OP", "OP", options.ops, "The ops to test (default: the ops of --kernel, or else all ops)");
  command.integer("--examples", options.examples, 1, kMaxExamples,
                  "The number of cases for each op (default 100)");
  command.number("--seconds", "S", options.seconds, "Stop after this many seconds");
  command.flag("--fail-fast", options.fail_fast, "Stop at the first failure");
  add_shrink_option(command, options.shrink_seconds);
  add_kernel_options(command, options.workload);
  add_pool_options(command, arguments->pool);
  add_allow_weak_option(command, arguments->allow_weak);
  add_report_options(command, arguments->reports);
  command.action = [arguments] { return run_fuzz(*arguments); };
  return command;
}

}  // namespace opgate
