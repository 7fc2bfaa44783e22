#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "harness/cli/command.hpp"
#include "harness/gate/reproduce.hpp"
#include "harness/gate/run.hpp"
#include "reports/render/render.hpp"

namespace opgate {

// What `run` and `check` share: their options, the journal, reproducers, reports and watching.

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

  /// Gives the tasks their results. It may add tasks.
  std::function<Ending(Workload&, Pool&, Run&)> verify;
  /// The command's own settings on which results depend. `--resume` needs them unchanged.
  Json settings;
};

/// Adds the options for the gate, shrinking and reports, and --verbose, --resume and --watch.
void add_run_options(Command& command, RunArguments& arguments);

/// Runs the cases once or, with `--watch`, after each change. Returns the exit status.
int run_and_report(const RunArguments& arguments);

}  // namespace opgate
