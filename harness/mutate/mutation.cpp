#include "harness/mutate/mutation.hpp"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "backends/shader/includes.hpp"
#include "harness/check/gating.hpp"
#include "harness/manifest/manifest.hpp"
#include "harness/mutate/changes.hpp"
#include "harness/mutate/trial.hpp"
#include "reports/render/progress.hpp"
#include "support/text/tell.hpp"

namespace opgate::mutate {
namespace {

using Clock = std::chrono::steady_clock;

/// One job runs all of a mutant's cases, so it gets the time of several.
constexpr double kCasesPerTimeout = 10;
/// So many of the cases that have caught other mutants come first.
constexpr size_t kProvenCases = 8;

void refuse_without_glsl(const Candidate& kernel) {
  if (kernel.user() == nullptr) return;
  const auto is_glsl = [](const manifest::Pass& pass) {
    return !pass.shader.code->starts_with("\x03\x02\x23\x07");
  };
  if (std::ranges::none_of(kernel.user()->passes, is_glsl))
    fail("{}: mutate changes the source of a shader, so it needs a kernel in GLSL", kernel.argument());
}

class Mutation {
 public:
  Mutation(const Workload& workload, const Reach& reach, const MutateOptions& options,
           Clock::time_point start)
      : workload_(workload), reach_(reach), options_(options), start_(start) {
    for (const auto& [task, visit] : reach.visits()) {
      if (visit.passed) task_of_id_[workload.entry(task).id] = task;
    }
    list_changes();
  }

  Ending run(const PoolOptions& workers, Results& results) {
    PoolOptions patient = workers;
    patient.timeout *= kCasesPerTimeout;
    Pool pool(patient);
    if (options_.check.then_on_backend && runs_on_host(pool.device())) list_unchecked_cases(pool);
    Progress progress(changes_.size(), "survived");
    Ending ending = Ending::finished;
    // Each worker gets a run of the jobs. The order within a run is random too, so a stop leaves a fair
    // sample.
    if (!is_over()) {
      ending = pool.run(
          changes_.size(), [&](size_t index) { return job_for(changes_[index]); },
          [&](size_t index, const Reply& reply) {
            progress.add(take(changes_[index], outcome_of(reply)));
            return !is_over();
          });
    }
    std::ranges::sort(mutants_, {}, [](const Mutant& mutant) {
      return std::tie(mutant.file, mutant.line, mutant.column, mutant.change);
    });
    totals_.not_tried =
        std::ssize(changes_) - std::ssize(mutants_) - totals_.did_not_compile - totals_.same_code;
    if (options_.required_percent > 0) totals_.required_percent = options_.required_percent;
    results.mutation = totals_;
    results.mutants = std::move(mutants_);
    return ending == Ending::stopped ? Ending::finished : ending;
  }

 private:
  bool selects(const std::string& file) const {
    return options_.files.empty() || std::ranges::any_of(options_.files, [&](const std::string& glob) {
             return glob_matches(glob, file) ||
                    glob_matches(glob, std::filesystem::path(file).filename().string());
           });
  }

  /// Code that an #if leaves out, and functions that nothing calls, are not part of the kernel.
  bool is_compiled(const Change& change) const {
    for (int64_t line = change.first_line; line <= change.last_line; ++line) {
      if (line == 0 || reach_.has_code(change.edit.file, line)) return true;
    }
    return false;
  }

  void list_changes() {
    for (const std::string& file : reach_.files()) {
      const std::optional<std::string> text = shader::shader_text(file);
      if (!text || !selects(file)) continue;
      for (Change& change : changes_of(file, *text)) {
        if (is_compiled(change)) changes_.push_back(std::move(change));
      }
    }
    if (changes_.empty() && !options_.files.empty())
      tell("warning: --file selects no source file that has code");
    Random random = Random(workload_.options().seed).fork("mutants");
    for (size_t left = changes_.size(); left > 1; --left)
      std::swap(changes_[left - 1], changes_[random.next() % left]);
  }

  /// A software driver is fast enough for the large cases, and an endless loop there harms no GPU.
  void list_unchecked_cases(Pool& pool) {
    std::vector<size_t> tasks;
    for (size_t task = 0; task < workload_.size(); ++task) {
      if (!reach_.visits().contains(task) || !reach_.visits().at(task).passed) tasks.push_back(task);
    }
    if (tasks.empty()) return;
    std::map<std::pair<int64_t, size_t>, UncheckedCase> by_size;
    pool.run(
        tasks.size(), [&](size_t index) { return workload_.job(tasks[index]); },
        [&](size_t index, const Reply& reply) {
          const Result& result = reply.result;
          if (result.status == Status::pass) {
            by_size[{result.elements, tasks[index]}] = {workload_.entry(tasks[index]).to_job(),
                                                        result.seconds, result.device_us.value_or(0) * 1e-6};
          }
          return !is_over();
        });
    for (auto& [size, each] : by_size) unchecked_.push_back(std::move(each));
  }

  bool is_over() const {
    return (options_.seconds > 0 &&
            std::chrono::duration<double>(Clock::now() - start_).count() >= options_.seconds) ||
           (options_.most_mutants > 0 && std::ssize(mutants_) >= options_.most_mutants);
  }

  std::vector<size_t> tasks_that_reach(const Change& change) const {
    std::vector<size_t> tasks;
    for (const auto& [task, visit] : reach_.visits()) {
      const bool reaches = change.first_line == 0 ||
                           reach_.reaches(visit, change.edit.file, change.first_line, change.last_line);
      if (visit.passed && !visit.shaders.empty() && reaches) tasks.push_back(task);
    }
    return tasks;
  }

  /// First the cases that have caught the most mutants for their steps, then those that were picked for all
  /// devices because they differ most, and then the others from the smallest.
  void order_by_promise(std::vector<size_t>& tasks) const {
    const auto catches = [&](size_t task) { return catches_.contains(task) ? catches_.at(task) : 0; };
    const auto steps = [&](size_t task) { return static_cast<double>(reach_.visits().at(task).steps); };
    std::ranges::stable_sort(tasks, {}, [&](size_t task) { return -catches(task) / (steps(task) + 1e6); });
    auto proven_end = tasks.begin();
    while (proven_end != tasks.end() && catches(*proven_end) > 0 &&
           proven_end - tasks.begin() < static_cast<int64_t>(kProvenCases))
      ++proven_end;
    std::ranges::stable_sort(proven_end, tasks.end(), {}, [&](size_t task) {
      return std::tuple(!reach_.visits().at(task).on_all_devices, catches(task) == 0, steps(task));
    });
  }

  Job job_for(const Change& change) const {
    std::vector<size_t> tasks = tasks_that_reach(change);
    // No case can catch it, but it may not compile. One case of each variant shows that.
    if (tasks.empty()) tasks = one_task_of_each_shader();
    order_by_promise(tasks);
    std::vector<TrialCase> cases;
    for (const size_t task : tasks) {
      const Reach::Visit& visit = reach_.visits().at(task);
      cases.push_back({workload_.entry(task).to_job(),
                       visit.steps,
                       {visit.shaders.begin(), visit.shaders.end()},
                       visit.on_all_devices});
    }
    return trial_job({.kernel = workload_.kernels().front().argument(), .seed = workload_.options().seed},
                     change.edit, cases, options_.check.then_on_backend, unchecked_);
  }

  std::vector<size_t> one_task_of_each_shader() const {
    std::vector<size_t> all = tasks_that_reach({});
    std::ranges::stable_sort(all, {}, [&](size_t task) { return reach_.visits().at(task).steps; });
    std::set<CodeId> shaders;
    std::erase_if(all, [&](size_t task) {
      const size_t before = shaders.size();
      shaders.insert(reach_.visits().at(task).shaders.begin(), reach_.visits().at(task).shaders.end());
      return shaders.size() == before;
    });
    return all;
  }

  /// Returns whether the mutant is a survivor.
  bool take(const Change& change, const TrialOutcome& outcome) {
    using enum TrialOutcome::Kind;
    const bool has_verdict = outcome.kind == caught || outcome.kind == survived;
    const bool repeats = has_verdict && outcome.code != 0 && !codes_.insert(outcome.code).second;
    totals_.same_code += outcome.kind == same_code || repeats ? 1 : 0;
    totals_.did_not_compile += outcome.kind == did_not_compile ? 1 : 0;
    if (outcome.kind == undecided && !outcome.how.empty())
      tell(fmt::format("warning: {}:{}: the mutant with {} has no verdict: {}", change.edit.file, change.line,
                       change.description, outcome.how));
    if (!has_verdict || repeats) return false;
    Mutant& mutant = mutants_.emplace_back();
    mutant = {change.edit.file,       change.line, change.column, change.description,
              outcome.kind == caught, outcome.by,  outcome.how};
    if (const auto task = task_of_id_.find(outcome.by); task != task_of_id_.end()) ++catches_[task->second];
    if (!mutant.caught && tasks_that_reach(change).empty()) mutant.how = "no case reaches this line";
    return !mutant.caught;
  }

  const Workload& workload_;
  const Reach& reach_;
  const MutateOptions& options_;
  Clock::time_point start_;
  std::map<std::string, size_t> task_of_id_;
  std::vector<Change> changes_;
  std::vector<UncheckedCase> unchecked_;
  std::map<size_t, double> catches_;  ///< By task.
  std::set<CodeId> codes_;
  std::vector<Mutant> mutants_;
  MutationTotals totals_;
};

}  // namespace

Ending mutate_kernel(Workload& workload, Pool& pool, Run& run, const MutateOptions& options) {
  const Clock::time_point start = Clock::now();
  refuse_without_glsl(workload.kernels().front());
  const CheckOutcome checked = check_all(workload, pool, run, options.check);
  if (checked.ending != Ending::finished || checked.reach.empty()) return checked.ending;
  if (!run.has_no_failure()) {
    run.add_note("the shader must pass unchanged before it is mutated");
    return checked.ending;
  }
  const Ending ending =
      Mutation(workload, checked.reach.begin()->second, options, start).run(pool.options(), run.results());
  if (ending != Ending::finished)
    run.results().context.complaints.emplace_back("the run stopped before all the mutants were tried");
  return ending;
}

}  // namespace opgate::mutate
