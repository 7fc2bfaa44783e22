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

/// The baseline of `--against`, which is timed in the same run.
struct Baseline {
  PoolOptions workers;
  std::optional<std::string> kernel;  ///< If set, it replaces each job's kernel: see `baseline_for`.
};

struct BenchOptions {
  PoolOptions workers;
  std::optional<Baseline> against;
  ComparisonRule rule;
  int64_t repetitions = 0;    ///< 0 for the default.
  double warmup_seconds = 0;  ///< This and the budget: 0 selects the default for the kind of device.
  double budget_seconds = 0;
  bool cold = false;
};

/// The numbers of repetitions after which each case's times are tested. A case stops repeating when its
/// change is decided or, if there is no baseline, when its times are settled.
std::vector<int64_t> planned_checkpoints(const BenchOptions& options);

/// Whether the times vary so little that a second run like this one would compare as `same`.
bool is_settled(std::span<const double> times, double threshold);

/// The comparison rule for this many cases, each tested at every checkpoint.
ComparisonRule interleaved_rule(const BenchOptions& options, size_t cases);

struct Timings {
  /// One for each job, empty if it never ran. A result that passed has a timing; with a baseline each has a
  /// change.
  std::vector<std::optional<Result>> results;
  std::vector<std::optional<Result>> baselines;
  std::vector<Json> peaks;  ///< The result of `measure_peaks` in each round.
  bool complete = true;
};

/// Verifies the jobs, and then times them in rounds, one job at a time. A round times one repetition of each
/// job in a new worker. Just before or after each job, it times the baseline in a second worker. The run ends
/// early if it is interrupted, or if `ends_run` returns true for a job that did not pass. Throws the same
/// errors as Pool.
Timings run_rounds(const std::vector<Job>& jobs, const BenchOptions& options,
                   const std::function<bool(size_t job, const Result&)>& ends_run);

/// Sets the context's peaks to the medians of those measured.
void set_peaks(Context& context, std::span<const Json> measured);

}  // namespace opgate
