#include "harness/fuzz/campaign.hpp"

#include <fmt/ranges.h>
#include <algorithm>
#include <chrono>
#include <map>
#include <set>
#include <utility>

#include "harness/gate/inputs.hpp"
#include "harness/gate/rerun.hpp"
#include "harness/select/draw_case.hpp"
#include "harness/select/steer.hpp"
#include "harness/verify/verify.hpp"
#include "ops/graph/registry.hpp"
#include "reports/render/progress.hpp"

namespace opgate {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kDefaultExamples = 100;
/// The ops take turns with this many examples each, so that all get about the same number before a time
/// limit.
constexpr int64_t kExamplesPerRound = 20;
/// For a kernel, this many cases are drawn at random before a search steers one toward its `when`.
constexpr int kPlainDraws = 40;
constexpr int kSearches = 8;

/// An op, on its built-in kernels or on one under test.
struct Subject {
  const Op* op = nullptr;
  const Candidate* kernel = nullptr;
};

std::vector<Subject> subjects_of(const std::vector<std::string>& names,
                                 const std::vector<Candidate>& kernels) {
  std::vector<const Op*> ops;
  for (const std::string& name : names) {
    const Op& op = find_op(name);
    if (!op.generate) fail("{} can't be fuzzed: it has no reference", op.name);
    if (std::ranges::count(ops, &op) == 0) ops.push_back(&op);
  }
  const auto is_named = [&](const Op* op) { return ops.empty() || std::ranges::count(ops, op) > 0; };

  std::vector<Subject> subjects;
  if (kernels.empty() && ops.empty()) {
    for (const Op* op : known_ops()) subjects.push_back({op});
  } else if (kernels.empty()) {
    for (const Op* op : ops) subjects.push_back({op});
  }
  for (const Candidate& kernel : kernels) {
    const size_t before = subjects.size();
    for (const Op* op : kernel.ops()) {
      if (!is_named(op)) continue;
      if (!op->generate) fail("{}: {} can't be fuzzed: it has no reference", kernel.argument(), op->name);
      subjects.push_back({op, &kernel});
    }
    if (subjects.size() == before)
      fail("{}: this kernel runs none of the ops that are named", kernel.argument());
  }
  for (const Op* op : ops) {
    if (std::ranges::count(subjects, op, &Subject::op) == 0) fail("none of the kernels runs {}", op->name);
  }
  return subjects;
}

class Campaign {
 public:
  Campaign(const FuzzOptions& options, Pool& pool)
      : options_(options),
        pool_(pool),
        kernels_(open_kernels(options.workload.kernels)),
        subjects_(subjects_of(options.ops, kernels_)),
        limit_(options.examples > 0  ? options.examples
               : options.seconds > 0 ? INT64_MAX
                                     : kDefaultExamples),
        progress_(limit_ == INT64_MAX ? 0 : subjects_.size() * limit_) {
    results_.context = {.command = "fuzz",
                        .backend = pool.options().backend.backend,
                        .device = pool.device().name,
                        .driver = pool.device().driver,
                        .seed = options.workload.seed,
                        .kernels = named_kernels(kernels_)};
  }

  Results run() && {
    Ending ending = Ending::finished;
    // Each op or kernel that the user named gets one case, even if the time is over.
    int64_t first = options_.ops.empty() && kernels_.empty() ? 0 : 1;
    if (first > 0) ending = run_round(0, 1, false);
    for (; first < limit_ && ending == Ending::finished; first += kExamplesPerRound) {
      ending = out_of_time() && first > 0
                   ? Ending::stopped
                   : run_round(first, std::min(kExamplesPerRound, limit_ - first), true);
    }
    reproduce_failures();
    results_.context.complete = ending == Ending::finished || (ending == Ending::stopped && out_of_time());
    report_unchecked_ops();
    results_.context.selected = std::ssize(results_.results);
    results_.context.seconds = elapsed();
    return std::move(results_);
  }

 private:
  double elapsed() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  bool out_of_time() const { return options_.seconds > 0 && elapsed() >= options_.seconds; }

  Case draw(const Subject& subject, int64_t number) const {
    const uint64_t seed = options_.workload.seed;
    std::string id = fmt::format("fuzz/{}/{}", subject.op->name, number);
    Random random = Random(seed).fork(id);
    if (subject.kernel == nullptr) return draw_case(*subject.op, std::move(id), random, {});
    if (kernels_.size() > 1) id += "/kernel=" + subject.kernel->argument();
    std::string objection = "the rule that a case must have elements";
    for (int turn = 0; turn < kPlainDraws + kSearches; ++turn) {
      std::optional<Case> drawn =
          turn < kPlainDraws ? draw_case(*subject.op, id, random, {.plain = turn % 2 == 1, .chains = false})
                             : steer_case(*subject.kernel->user(), *subject.op, random,
                                          {.growth_steps = random.pick({0, 1, 2}),
                                           .varies_layouts = random.chance(0.5),
                                           .fill = draw_fill(random)});
      if (!drawn) continue;
      drawn->id = id;
      const Candidate::Fit fit = subject.kernel->fit(*drawn, seed);
      // An empty tensor meets every condition such as `numel % 4096 == 0`, so it gets only the first chance.
      if (fit.objections.empty() && (fit.has_elements || turn == 0)) return *std::move(drawn);
      if (!fit.objections.empty()) objection = fit.objections.front();
    }
    fail("{}: a search found no case of {} that the kernel takes; the last random case was rejected by {}",
         subject.kernel->argument(), subject.op->name, objection);
  }

  Job job(const Subject& subject, int64_t number) const {
    return {.the_case = case_job(draw(subject, number)),
            .kernel = subject.kernel != nullptr ? subject.kernel->argument() : "",
            .seed = options_.workload.seed};
  }

  Ending run_round(int64_t first, int64_t count, bool is_timed) {
    const auto subject = [&](size_t task) { return subjects_[task / count]; };
    const auto number = [&](size_t task) { return first + static_cast<int64_t>(task) % count; };
    std::map<size_t, Result> round;
    const auto take = [&](size_t task, Reply reply) {
      Result& result = round[task] = std::move(reply.result);
      if (result.op.empty()) result = without_verdict(draw(subject(task), number(task)), result);
      if (subject(task).kernel != nullptr) result.kernel = unique_name(*subject(task).kernel, kernels_);
      if (result.status != Status::unsupported && (result.status != Status::pass || result.elements > 0))
        checked_.insert(subject(task).op);
      progress_.add(result);
      return !(is_timed && out_of_time()) && !(options_.fail_fast && is_failure(result.status));
    };
    const Ending ending = pool_.run(
        subjects_.size() * count, [&](size_t task) { return job(subject(task), number(task)); }, take);
    for (auto& [task, result] : round) {
      if (is_reproducible(result)) failed_.emplace(results_.results.size(), job(subject(task), number(task)));
      results_.results.push_back(std::move(result));
    }
    return ending;
  }

  /// An op that the user named must have been checked. Others may be cut off by the time limit.
  void report_unchecked_ops() {
    std::set<const Op*> unchecked;
    for (const Subject& subject : subjects_) {
      if (!checked_.contains(subject.op)) unchecked.insert(subject.op);
    }
    if (unchecked.empty() || checked_.empty() || !results_.context.complete) return;
    std::set<std::string> names;
    for (const Op* op : unchecked) names.insert(op->name);
    const std::string list =
        names.size() > 3 ? fmt::format("{} ops", names.size()) : fmt::to_string(fmt::join(names, ", "));
    const std::string sentence = fmt::format("no case with elements ran for {}", list);
    if (options_.ops.empty()) {
      results_.context.notes.push_back("warning: " + sentence);
    } else {
      results_.context.complaints.push_back(sentence);
    }
  }

  void reproduce_failures() {
    std::vector<Failing> failures;
    failures.reserve(failed_.size());
    for (const auto& entry : failed_)
      failures.push_back({&results_.results[entry.first], [&entry] { return entry.second; }});
    write_reproducers(failures, pool_, options_.workload.out, options_.shrink_seconds);
    for (const auto& [index, failed_job] : failed_) {
      Result& result = results_.results[index];
      if (result.reproducer)
        result.rerun =
            rerun_command({.file = *result.reproducer, .kernel = failed_job.kernel}, pool_.options());
    }
  }

  const FuzzOptions& options_;
  Pool& pool_;
  std::vector<Candidate> kernels_;
  std::vector<Subject> subjects_;
  int64_t limit_;
  Progress progress_;
  Clock::time_point start_ = Clock::now();
  Results results_;
  std::set<const Op*> checked_;   ///< The ops for which some case with elements ran.
  std::map<size_t, Job> failed_;  ///< The key is the index of the result.
};

}  // namespace

Results fuzz(const FuzzOptions& options, Pool& pool) { return Campaign(options, pool).run(); }

}  // namespace opgate
