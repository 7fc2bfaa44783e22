#include "harness/check/gating.hpp"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "harness/check/further_cases.hpp"
#include "harness/gate/reproduce.hpp"
#include "harness/gate/rerun.hpp"
#include "reports/render/text.hpp"
#include "support/files/files.hpp"
#include "support/text/tell.hpp"

namespace opgate {
namespace {

/// The command that checks one task. Which cases are generated depends on the selection, so a filter may not
/// find such a case again. It is written to a file instead.
std::string check_command(const Workload& workload, size_t task) {
  const PoolOptions interpreter{.backend = {.backend = "interpreter"}};
  const Entry& entry = workload.entry(task);
  if (!entry.file().empty()) return rerun_command(workload, task, "check", interpreter);
  const Job job = workload.job(task);
  const std::string path =
      std::filesystem::path(workload.options().out) / reproducer_name(entry.id, job, interpreter.backend);
  try {
    write_file(path, pretty_json(to_json(entry.load())));
  } catch (const Error& error) {
    tell(fmt::format("no reproducer for {}: {}", entry.id, error.what()));
  }
  return rerun_command(
      {.file = path, .kernel = workload.kernel(task)->argument(), .seed = job.seed, .command = "check"},
      interpreter);
}

/// For all the kernels of a passing run together.
constexpr int64_t kStepsForWarnings = 600'000'000;

}  // namespace

CheckOutcome check_all(Workload& workload, Pool& pool, Run& run, const CheckOptions& options) {
  run.use_jobs([&workload, options](size_t task) { return thorough_check_job(workload, task, options); });
  bool resumed = false;
  for (size_t task = 0; task < workload.size(); ++task) resumed |= run.result(task) != nullptr;
  const CheckListener listener{
      .wants = [&](size_t task) { return run.result(task) == nullptr; },
      .take = [&](size_t task, Result result) { return run.accept(task, std::move(result)); }};
  CheckOutcome outcome = check_tasks(workload, pool, options, listener);
  for (const std::string& note : outcome.notes) run.add_note(note);
  const size_t selected = workload.size();
  for (auto& [kernel, reach] : outcome.reach) {
    if (outcome.ending == Ending::finished && run.has_no_failure())
      outcome.ending = check_further_cases(workload, *kernel, reach, pool, options, listener.take);
    if (reach.files().empty() && !reach.known_shaders().empty())
      run.add_note(kernel->name() + ": there is no coverage, because its SPIR-V has no line information");
    if (!resumed) add_coverage(run.results().coverage, reach.coverage());
  }
  if (resumed && !outcome.reach.empty()) run.add_note("a resumed run has no coverage");
  if (const size_t further = workload.size() - selected; further > 0)
    run.add_note(counted(static_cast<int64_t>(further), "further case") + " drawn to reach more of the code");
  if (outcome.ending == Ending::finished) run.leave_out_the_rest();
  return outcome;
}

void warn_of_findings(const Workload& workload, Pool& pool, Run& run) {
  const auto has_shader = [](const Candidate& kernel) { return kernel.user() != nullptr; };
  if (pool.options().backend.backend != "vulkan" || std::ranges::none_of(workload.kernels(), has_shader))
    return;

  std::set<const Candidate*> warned;
  const auto passed = [&](size_t task) {
    return run.result(task) != nullptr && run.result(task)->status == Status::pass;
  };
  const auto take = [&](size_t task, Result checked) {
    const auto rerun = [&] { return check_command(workload, task); };
    if (first_unallowed(checked.findings) != nullptr) {
      run.result(task)->findings = std::move(checked.findings);
      run.result(task)->rerun = rerun();
    } else if (checked.status == Status::fail && warned.insert(workload.kernel(task)).second) {
      run.add_note(fmt::format("warning: {} fails on a simulated device ({}); to see it, run: {}",
                               workload.id(task),
                               checked.diagnosis ? checked.diagnosis->text : checked.message, rerun()));
    }
    return true;
  };
  check_tasks(workload, pool, {.steps = kStepsForWarnings / std::ssize(workload.kernels()), .quick = true},
              {passed, take});
}

}  // namespace opgate
