#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/bench/comparison.hpp"
#include "harness/worker/pool.hpp"

namespace opgate {

/// What the benchmarks are measured against, in the same run.
struct Baseline {
  PoolOptions workers;
  std::optional<std::string> kernel;  ///< In place of each job's own.
};

struct BenchOptions {
  PoolOptions workers;
  std::optional<Baseline> against;
  ComparisonRule rule;
  int64_t repetitions = 0;    ///< 0 for the default.
  double warmup_seconds = 0;  ///< For each of these two, 0 for what suits the kind of device.
  double budget_seconds = 0;
  bool cold = false;
};

/// After how many repetitions each case is looked at. It takes no more once its change is decided or, with no
/// baseline, once it is settled.
std::vector<int64_t> planned_looks(const BenchOptions& options);

/// Whether these repetitions agree well enough that another run like them would be called the same.
bool is_settled(std::span<const double> times, double threshold);

/// The rule for those looks at so many cases.
ComparisonRule interleaved_rule(const BenchOptions& options, size_t cases);

struct Timings {
  /// One for each job, empty if it never ran. A result that passed has a timing; with a baseline each has a
  /// change.
  std::vector<std::optional<Result>> results;
  std::vector<std::optional<Result>> baselines;
  std::vector<Json> peaks;  ///< As `measure_peaks` gave them, round by round.
  bool complete = true;
};

/// Times the jobs in rounds, one job at a time. A round takes one repetition of each in a fresh worker, and
/// one of its baseline just before or after, in another. It ends early when interrupted, or when `ends_run`
/// says so of a job that did not pass. Throws as Pool does.
Timings run_rounds(const std::vector<Job>& jobs, const BenchOptions& options,
                   const std::function<bool(size_t job, const Result&)>& ends_run);

/// Sets the context's peaks to the medians of those measured.
void set_peaks(Context& context, std::span<const Json> measured);

}  // namespace opgate
