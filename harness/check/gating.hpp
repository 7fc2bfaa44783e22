#pragma once

#include "harness/check/checker.hpp"
#include "harness/gate/run.hpp"

namespace opgate {

// How the interpreter's checks enter a run's results.

/// Gives the run the results of `check_tasks` and of `check_further_cases`, and their coverage. It counts the
/// tasks that the budget left out.
CheckOutcome check_all(Workload& workload, Pool& pool, Run& run, const CheckOptions& options);

/// For a run of users' shaders that has passed on a real device: spends about a second on the interpreter,
/// and adds what it finds to the results as warnings. It changes no verdict.
void warn_of_findings(const Workload& workload, Pool& pool, Run& run);

}  // namespace opgate
