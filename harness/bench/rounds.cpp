#include "harness/bench/rounds.hpp"

#include <algorithm>
#include <numeric>
#include <thread>
#include <utility>

#include "harness/bench/actions.hpp"
#include "harness/manifest/python_kernels.hpp"
#include "reports/render/progress.hpp"
#include "reports/results/speed.hpp"
#include "support/os/interrupt.hpp"
#include "support/text/tell.hpp"

namespace opgate {
namespace {

constexpr int64_t kDefaultRepetitions = 10;
/// With a baseline the peaks are only displayed, so a few rounds are enough. Without one, `compare` uses them
/// to estimate drift, so every round measures them.
constexpr int64_t kPeakRoundsWithBaseline = 3;

Sampling sampling_for(const BenchOptions& options, const DeviceInfo& device) {
  const double warmup = runs_on_host(device) ? 0.03 : 0.15;
  return {.warmup_seconds = options.warmup_seconds > 0 ? options.warmup_seconds : warmup,
          .budget_seconds = options.budget_seconds > 0 ? options.budget_seconds : 0.1,
          .cold = options.cold};
}

/// Several workers fill the gaps in which a large case uses only one core. A plugin or a Python kernel may
/// claim the whole device, so those get one unless the user says otherwise.
PoolOptions for_proofs(PoolOptions workers) {
  constexpr int64_t kCoresForEach = 4;
  constexpr int64_t kMostWorkers = 4;
  const int64_t fitting =
      std::clamp<int64_t>(std::thread::hardware_concurrency() / kCoresForEach, 1, kMostWorkers);
  if (workers.jobs <= 0) workers.jobs = workers.backend.backend == "vulkan" ? fitting : 1;
  workers.timeout *= static_cast<double>(workers.jobs);
  return workers;
}

/// A new worker process, which times one repetition of each job.
class Repetition {
 public:
  /// Waits for the device to open, so that start-up does not disturb any timing.
  Repetition(PoolOptions workers, const BenchOptions& options)
      : pool_(alone(std::move(workers))), sampling_(sampling_for(options, pool_.device())) {}

  /// Adds a repetition to `total`, which may hold the result of the case's proof. If the repetition does not
  /// pass, its result replaces `total` and the earlier times are dropped.
  void take(const Job& job, std::optional<Result>& total, Json& proof, double idle_seconds = 0) {
    Job timed = timing_job(job, sampling_, proof, idle_seconds);
    // Only the first repetition times each node of a graph.
    if (!total || !total->timing) timed.arguments.set("nodes", true);
    auto [result, data] = pool_.call(timed);
    if (interrupted()) return;
    proof = std::move(data);
    if (total && total->timing && result.timing) {
      total->timing->samples_us.push_back(result.timing->samples_us.at(0));
    } else if (total && result.timing) {
      total->timing = std::move(result.timing);
      total->seconds += result.seconds;
    } else {
      if (total && total->timing)
        result.message =
            fmt::format("in repetition {}: {}", total->timing->samples_us.size() + 1, result.message);
      total = std::move(result);
    }
  }

  Json peaks() { return pool_.call({.action = "peaks"}).data; }

 private:
  static PoolOptions alone(PoolOptions workers) {
    workers.jobs = 1;
    return workers;
  }

  Pool pool_;
  Sampling sampling_;
};

class Rounds {
 public:
  Rounds(const std::vector<Job>& jobs, const BenchOptions& options,
         const std::function<bool(size_t, const Result&)>& ends_run)
      : jobs_(jobs),
        options_(options),
        ends_run_(ends_run),
        checkpoints_(planned_checkpoints(options)),
        rule_(interleaved_rule(options, jobs.size())),
        open_(jobs.size()),
        proofs_(jobs.size()),
        baseline_proofs_(jobs.size()),
        progress_(jobs.size() * checkpoints_.back()) {
    std::iota(open_.begin(), open_.end(), 0);
    timings_.results.resize(jobs.size());
    timings_.baselines.resize(jobs.size());
  }

  Timings run() && {
    timings_.complete = prove_all();
    for (int64_t round = 0; round < checkpoints_.back() && !open_.empty() && timings_.complete; ++round) {
      timings_.complete = try_round(round);
      const bool at_checkpoint = std::ranges::count(checkpoints_, round + 1) > 0;
      std::erase_if(open_, [&](size_t job) { return !wants_more(job, at_checkpoint); });
      // A job's position in the round can affect its time, so the order alternates.
      std::ranges::reverse(open_);
    }
    for (size_t job = 0; job < jobs_.size(); ++job) conclude(job);
    return std::move(timings_);
  }

 private:
  /// Verifies every case before any is timed, so that a GPU goes idle once, and not before each case.
  /// Returns false if the run must end.
  bool prove_all() {
    const double start = wall_seconds();
    const PoolOptions workers = for_proofs(options_.workers);
    const auto make = [&](size_t job) {
      Job proving = jobs_[job];
      proving.action = "prove";
      return proving;
    };
    const auto take = [&](size_t job, Reply reply) {
      const Status status = reply.result.status;
      // The other workers may have taken the memory that it needs. Its first repetition tries it alone.
      if (workers.jobs > 1 && (status == Status::unsupported || status == Status::error)) return true;
      proofs_[job] = std::move(reply.data);
      timings_.results[job] = std::move(reply.result);
      if (status == Status::pass) return true;
      progress_.add(*timings_.results[job]);
      return !ends_run_(job, *timings_.results[job]);
    };
    if (jobs_.empty()) return true;
    const Ending ending = Pool(workers).run(jobs_.size(), make, take);
    idle_seconds_ = wall_seconds() - start;
    return ending == Ending::finished;
  }

  /// If the device no longer opens, the run ends and keeps the times measured so far.
  bool try_round(int64_t round) {
    try {
      return take_round(round);
    } catch (const std::runtime_error& reason) {
      if (round == 0) throw;
      tell(fmt::format("repetition {} could not start: {}", round + 1, reason.what()));
      return false;
    }
  }

  /// Returns false if the run must end.
  bool take_round(int64_t round) {
    Repetition current(options_.workers, options_);
    std::optional<Repetition> old;
    if (options_.against) old.emplace(options_.against->workers, options_);
    for (const size_t job : open_) {
      std::optional<Result>& result = timings_.results[job];
      // A case that failed verification is not timed. Its baseline is, because the gate asks whether it ran.
      const bool is_disproved = result && result->status != Status::pass;
      if (old && (round % 2 == 0 || is_disproved)) take_baseline(*old, job);
      if (is_disproved) continue;
      current.take(jobs_[job], result, proofs_[job], std::exchange(idle_seconds_, 0));
      if (old && round % 2 == 1) take_baseline(*old, job);
      if (interrupted()) return false;
      progress_.add(*result);
      if (!result->timing && ends_run_(job, *result)) return false;
    }
    if ((!old || round < kPeakRoundsWithBaseline) && options_.workers.backend.backend == "vulkan") {
      timings_.peaks.push_back(current.peaks());
    }
    return !interrupted();
  }

  void take_baseline(Repetition& old, size_t job) {
    if (timings_.baselines[job] && !timings_.baselines[job]->timing) return;
    Job baseline_job = jobs_[job];
    if (options_.against->kernel)
      baseline_job.kernel = baseline_for(baseline_job.kernel, *options_.against->kernel);
    old.take(baseline_job, timings_.baselines[job], baseline_proofs_[job]);
  }

  bool wants_more(size_t job, bool at_checkpoint) const {
    const std::optional<Result>& result = timings_.results[job];
    if (!result || !result->timing) return false;
    if (!at_checkpoint) return true;
    if (!options_.against) return !is_settled(repetition_times(*result->timing), options_.rule.threshold);
    return timings_.baselines[job] &&
           compare_case(*timings_.baselines[job], *result, rule_).trend == Trend::inconclusive;
  }

  void conclude(size_t job) {
    std::optional<Result>& result = timings_.results[job];
    // The run ended between the case's proof and its first repetition.
    if (result && result->status == Status::pass && !result->timing) result.reset();
    if (!result) return;
    if (result->timing) result->device_us = median(repetition_times(*result->timing));
    const std::optional<Result>& baseline = timings_.baselines[job];
    if (!baseline) return;
    result->change = compare_case(*baseline, *result, rule_);
    if (result->timing && !baseline->timing) {
      result->message =
          fmt::format("the baseline has no time: {}: {}", to_string(baseline->status), baseline->message);
    }
  }

  const std::vector<Job>& jobs_;
  const BenchOptions& options_;
  const std::function<bool(size_t, const Result&)>& ends_run_;
  std::vector<int64_t> checkpoints_;
  ComparisonRule rule_;
  std::vector<size_t> open_;  ///< The jobs that need another repetition, in the next round's order.
  std::vector<Json> proofs_;
  std::vector<Json> baseline_proofs_;
  double idle_seconds_ = 0;
  Timings timings_;
  Progress progress_;
};

}  // namespace

std::vector<int64_t> planned_checkpoints(const BenchOptions& options) {
  if (options.repetitions > 0) return {options.repetitions};
  return {kDefaultRepetitions, 2 * kDefaultRepetitions, 4 * kDefaultRepetitions};
}

bool is_settled(std::span<const double> times, double threshold) {
  return compare_times(times, times, {.threshold = threshold}).trend == Trend::same;
}

ComparisonRule interleaved_rule(const BenchOptions& options, size_t cases) {
  ComparisonRule rule = options.rule;
  rule.paired = true;
  rule.intervals = cases * planned_checkpoints(options).size();
  return rule;
}

Timings run_rounds(const std::vector<Job>& jobs, const BenchOptions& options,
                   const std::function<bool(size_t, const Result&)>& ends_run) {
  return Rounds(jobs, options, ends_run).run();
}

void set_peaks(Context& context, std::span<const Json> measured) {
  const auto typical = [&](std::string_view name) -> std::optional<double> {
    std::vector<double> rates;
    for (const Json& peaks : measured) {
      if (const Json* rate = peaks.find(name)) rates.push_back(JsonReader(*rate, "the peaks").number());
    }
    if (rates.empty()) return std::nullopt;
    return median(rates);
  };
  context.peak_gb_per_s = typical("gb_per_s");
  context.peak_gflop_per_s = typical("gflop_per_s");
  context.peak_matrix_gflop_per_s = typical("matrix_gflop_per_s");
}

}  // namespace opgate
