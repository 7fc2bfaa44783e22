#include "harness/gate/run.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <unordered_map>
#include <utility>

#include "harness/gate/inputs.hpp"
#include "harness/gate/reproduce.hpp"
#include "harness/gate/rerun.hpp"
#include "harness/gate/sources.hpp"
#include "harness/verify/verify.hpp"
#include "reports/render/progress.hpp"
#include "reports/render/text.hpp"
#include "support/os/interrupt.hpp"
#include "support/text/tell.hpp"

namespace opgate {

Run::Run(const Workload& workload, Pool& pool, GateOptions gate)
    : workload_(workload),
      pool_(pool),
      gate_(std::move(gate)),
      job_([&workload](size_t task) { return workload.job(task); }) {
  std::vector<Expectation> expectations;
  for (const std::string& file : gate_.expectation_files) {
    std::ranges::move(read_expectations(JsonReader::open(file)), std::back_inserter(expectations));
  }
  results_.results.resize(workload.size());
  Context& context = results_.context;
  context.command = gate_.command;
  context.backend = pool.options().backend.backend;
  context.seed = workload.options().seed;
  context.shard = workload.options().shard;
  context.shards = workload.options().shards;
  context.selected = static_cast<int64_t>(workload.selected());
  context.selection = workload.selection_digest();
  context.kernels = named_kernels(workload.kernels());
  context.complaints = workload.complaints();
  context.notes = workload.notes();
  context.allow_weak = gate_.allow_weak;
  // A shard does not know the other shards' cases.
  if (const int64_t absent = gate_.coverage.not_selected(workload); absent > 0 && context.shards == 1) {
    context.notes.push_back(
        fmt::format("warning: --coverage has {} that this run does not select, and so does not check",
                    counted(absent, "case")));
  }
  if (workload.size() == 0) return;
  std::set<std::string> names;
  std::set<std::string> drivers;
  for (size_t device = 0; device < pool.device_count(); ++device) {
    names.insert(pool.device(device).name);
    drivers.insert(pool.device(device).driver);
    std::ranges::copy(pool.device(device).notes, std::back_inserter(context.notes));
    expectations_.push_back(expectations_for(expectations, pool.device(device)));
  }
  if (pool.options().backend.validate && context.backend != "vulkan")
    context.notes.emplace_back("--validate has no effect, because it applies only to the vulkan backend");
  context.device = fmt::to_string(fmt::join(names, " + "));
  context.driver = fmt::to_string(fmt::join(drivers, " + "));
}

size_t Run::resume(std::vector<Result> earlier) {
  std::unordered_map<std::string, Result*> by_id;
  for (Result& result : earlier) by_id[result.id] = &result;
  size_t taken = 0;
  for (size_t task = 0; task < workload_.size(); ++task) {
    const auto found = by_id.find(workload_.id(task));
    if (found == by_id.end()) continue;
    record(task, std::move(*found->second));
    ++taken;
  }
  return taken;
}

bool Run::has_no_failure() const {
  return std::ranges::none_of(
      results_.results, [](const Result& result) { return !result.id.empty() && is_failure(result.status); });
}

bool Run::accept(size_t task, Result verdict) {
  results_.results.resize(workload_.size());
  results_.context.selected = static_cast<int64_t>(workload_.selected());
  verdict = retried(task, std::move(verdict));
  verdict.id = workload_.id(task);
  if (on_verdict_) on_verdict_(verdict);
  return !is_failure(record(task, std::move(verdict)).status) || !gate_.fail_fast;
}

void Run::leave_out_the_rest() {
  results_.context.left_out = std::ranges::count(results_.results, std::string(), &Result::id);
}

Ending Run::verify_all() {
  if (gate_.fail_fast && !has_no_failure()) return Ending::stopped;
  std::vector<size_t> tasks;
  for (size_t task = 0; task < workload_.size(); ++task) {
    if (result(task) == nullptr) tasks.push_back(task);
  }

  Ending ending = Ending::finished;
  if (!tasks.empty()) {
    Progress progress(tasks.size());
    const auto take = [&](size_t job, Reply reply) {
      const bool goes_on = accept(tasks[job], std::move(reply.result));
      progress.add(*result(tasks[job]));
      return goes_on;
    };
    ending = pool_.run(tasks.size(), [&](size_t job) { return job_(tasks[job]); }, take);
  }

  const auto left = std::ranges::count(results_.results, std::string(), &Result::id);
  if (ending == Ending::interrupted) tell(fmt::format("interrupted, with {} not run", counted(left, "case")));
  if (ending == Ending::device_failing) {
    tell(fmt::format("the run stops because a device fails on every case, with {} not run",
                     counted(left, "case")));
  }
  return ending;
}

void Run::reproduce_failures(int64_t shrink_seconds) {
  std::vector<Failing> failures;
  for (size_t task = 0; task < workload_.size(); ++task) {
    Result* found = result(task);
    if (found != nullptr && is_reproducible(*found))
      failures.push_back({found, [this, task] { return job_(task); }});
  }
  write_reproducers(failures, pool_, workload_.options().out, shrink_seconds);
  for (size_t task = 0; task < workload_.size(); ++task) {
    Result* found = result(task);
    // Which cases are generated depends on the selection, so a filter may not find this one again.
    if (found == nullptr || !found->reproducer || !workload_.entry(task).file().empty()) continue;
    found->rerun = rerun_command(
        {.file = *found->reproducer, .kernel = workload_.kernel(task)->argument(), .command = gate_.command},
        pool_.options(pool_.device_of(*found)));
  }
}

/// Each retry runs in a new process, because the failure may have corrupted the previous one.
Result Run::retried(size_t task, Result first) {
  if (gate_.retries == 0) return first;
  Result judged{.id = workload_.id(task), .status = first.status};
  const size_t device = pool_.device_of(first);
  apply_expectations(expectations_[device], judged);
  if (!is_failure(first.status) || !is_failure(judged.status)) return first;
  for (int64_t retry = 1; retry <= gate_.retries && !interrupted(); ++retry) {
    Result again = call_fresh(pool_.options(device), job_(task)).result;
    if (again.status != Status::pass) continue;
    again.flaky = true;
    again.device = first.device;
    again.message =
        fmt::format("flaky: passed on retry {}, after {}: {}", retry, to_string(first.status), first.message);
    return again;
  }
  return first;
}

void Run::demand_support(size_t task, Result& result) const {
  if (result.status != Status::unsupported) return;
  if (gate_.require_supported) {
    result.message = "unsupported, which --require-supported forbids: " + result.message;
  } else if (const std::string* file = gate_.coverage.file_that_ran(workload_, task)) {
    result.message = fmt::format("unsupported, though it ran in {}: {}", *file, result.message);
  } else {
    return;
  }
  result.status = Status::fail;
}

const Result& Run::record(size_t task, Result result) {
  if (result.op.empty()) result = without_verdict(workload_.entry(task).check(), result);
  result.id = workload_.id(task);
  if (const Candidate* kernel = workload_.kernel(task))
    result.kernel = unique_name(*kernel, workload_.kernels());
  if (const Entry& entry = workload_.entry(task); entry.file().empty())
    result.generated_case = dump_json(to_json(entry.load()));
  demand_support(task, result);
  const size_t device = pool_.device_of(result);
  apply_expectations(expectations_[device], result);
  if (is_failure(result.status)) {
    result.rerun = rerun_command(workload_, task, gate_.command, pool_.options(device));
  }
  return results_.results[task] = std::move(result);
}

Results Run::finish() && {
  std::erase_if(results_.results, [](const Result& result) { return result.id.empty(); });
  results_.context.complete = results_.results.size() + results_.context.left_out == workload_.size();
  attach_sources(results_);
  results_.context.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  return std::move(results_);
}

}  // namespace opgate
