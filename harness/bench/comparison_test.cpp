#include "harness/bench/comparison.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <random>

#include "harness/bench/interval.hpp"
#include "harness/bench/rounds.hpp"
#include "harness/gate/decide.hpp"

namespace opgate {
namespace {

/// Generates times around `typical`, with a relative standard deviation of `noise`.
class NoisyMachine {
 public:
  std::vector<double> times(size_t count, double typical, double noise) {
    std::vector<double> drawn(count);
    for (double& time : drawn) {
      const double radius = std::sqrt(-2 * std::log(unit()));
      time = typical * std::exp(noise * radius * std::cos(2 * std::numbers::pi * unit()));
    }
    return drawn;
  }

 private:
  double unit() { return (static_cast<double>(bits_()) + 1) / 0x1p32; }
  std::mt19937 bits_{1};
};

Result timed_result(std::string id, const std::vector<double>& times) {
  Result result{.id = std::move(id), .status = Status::pass, .elements = 1, .timing = Measurement{}};
  for (const double time : times) result.timing->samples_us.push_back({time});
  return result;
}

Results bench_of(std::vector<Result> results) {
  return {{.command = "bench", .device = "GPU"}, std::move(results)};
}

TEST(Interval, MatchesStudentsTable) {
  EXPECT_NEAR(student_critical_value(0.05, 1), 12.706, 1e-3);
  EXPECT_NEAR(student_critical_value(0.01, 2), 9.925, 1e-3);
  EXPECT_NEAR(student_critical_value(0.01, 5), 4.032, 1e-3);
  EXPECT_NEAR(student_critical_value(0.001, 30), 3.646, 1e-3);
}

TEST(Interval, MissesTheTrueRatioAtTheStatedRate) {
  NoisyMachine machine;
  for (const auto ratio_of : {independent_ratio, paired_ratio}) {
    int misses = 0;
    for (int trial = 0; trial < 4000; ++trial) {
      const Ratio ratio = ratio_of(machine.times(10, 100, 0.14), machine.times(10, 120, 0.14), 0.05);
      if (ratio.low > 1.2 || ratio.high < 1.2) ++misses;
    }
    EXPECT_NEAR(misses, 200, 60);
  }
}

TEST(Comparison, HasFourAnswers) {
  NoisyMachine machine;
  const auto trend = [&](size_t count, double after, double noise) {
    return compare_times(machine.times(count, 100, noise), machine.times(count, after, noise), {}).trend;
  };
  EXPECT_EQ(trend(10, 110, 0.01), Trend::slower);
  EXPECT_EQ(trend(10, 90, 0.01), Trend::faster);
  EXPECT_EQ(trend(10, 102, 0.01), Trend::same);
  EXPECT_EQ(trend(10, 100, 0.2), Trend::inconclusive);
  EXPECT_EQ(trend(10, 100, 0), Trend::same);
  EXPECT_EQ(trend(kFewestRepetitions - 1, 100, 0), Trend::inconclusive);
}

TEST(Comparison, IgnoresAFewDisturbedProcesses) {
  NoisyMachine machine;
  std::vector<double> after = machine.times(10, 100, 0.005);
  after[3] = after[7] = 400;
  EXPECT_EQ(compare_times(machine.times(10, 100, 0.005), after, {}).trend, Trend::same);
}

TEST(Comparison, PairingCancelsASlowdownOfBothSides) {
  const std::vector<double> before = NoisyMachine().times(10, 100, 0.5);
  std::vector<double> after = before;
  for (double& time : after) time *= 1.1;
  EXPECT_EQ(compare_times(before, after, {}).trend, Trend::inconclusive);
  EXPECT_EQ(compare_times(before, after, {.paired = true}).trend, Trend::slower);
}

TEST(Comparison, OfFiveHundredUnchangedCasesPassesEvenWithNoThreshold) {
  NoisyMachine machine;
  Results before = bench_of({});
  Results after = bench_of({});
  for (int i = 0; i < 500; ++i) {
    for (Results* side : {&before, &after}) {
      side->results.push_back(timed_result(std::to_string(i), machine.times(10, 100, 0.14)));
    }
  }
  EXPECT_TRUE(gate_passes(compare_runs(before, after, {.threshold = 0}, false)));
  EXPECT_FALSE(gate_passes(compare_runs(before, after, {.strict = true}, false)));
  after.results[250] = timed_result("250", machine.times(10, 300, 0.14));
  EXPECT_FALSE(gate_passes(compare_runs(before, after, {}, false)));
}

TEST(Comparison, DoesNotBlameTheCodeForASlowerMachine) {
  NoisyMachine machine;
  Results before = bench_of({timed_result("a", machine.times(10, 100, 0.01))});
  Results after = bench_of({timed_result("a", machine.times(10, 120, 0.01))});
  before.context.peak_gflop_per_s = after.context.peak_gflop_per_s = 60;
  const auto trend = [&] { return compare_runs(before, after, {}, false).results[0].change->trend; };
  EXPECT_EQ(trend(), Trend::slower);
  after.context.peak_gflop_per_s = 50;
  EXPECT_EQ(trend(), Trend::inconclusive);
  after.context.driver = "a newer, slower one";
  EXPECT_EQ(trend(), Trend::slower);
}

TEST(Comparison, OfRunsListsWhatChanged) {
  const auto outcome = [](Status before, std::optional<Status> after) {
    Results later{.results = {timed_result("kept", {1, 1, 1, 1, 1})}};
    if (after) later.results.push_back({.id = "a", .status = *after});
    const Results compared =
        compare_runs({.results = {timed_result("kept", {1, 1, 1, 1, 1}), {.id = "a", .status = before}}},
                     later, {}, false);
    return to_string(compared.results.at(1).change->trend) + (gate_passes(compared) ? "" : "!");
  };
  EXPECT_EQ(outcome(Status::pass, Status::crash), "broken!");
  EXPECT_EQ(outcome(Status::pass, Status::unsupported), "dropped!");
  EXPECT_EQ(outcome(Status::pass, std::nullopt), "missing!");
  EXPECT_EQ(outcome(Status::fail, Status::pass), "fixed");
  EXPECT_EQ(outcome(Status::fail, Status::timeout), "same");
  EXPECT_EQ(outcome(Status::unsupported, Status::pass), "added");
}

TEST(Comparison, IsInconclusiveIfNothingWasTimedOrPassed) {
  const auto outcome = [](const Results& before, const Results& after, bool strict) {
    return decision_for(compare_runs(before, after, {.strict = strict}, false)).outcome;
  };
  const Result timed = timed_result("timed", {1, 1, 1, 1, 1});
  const Result failed{.id = "failed", .status = Status::fail};
  Result larger = timed;
  larger.timing->bytes = 1e6;
  Results stopped_early = bench_of({timed});
  stopped_early.context.complete = false;
  const std::vector<std::pair<Results, Results>> undecided{
      {bench_of({failed}), bench_of({failed})},
      {bench_of({failed, timed}), bench_of({failed, timed})},
      {bench_of({{.id = "timed", .status = Status::crash}}), bench_of({timed})},
      {{.results = {failed}}, {.results = {failed}}},
      {bench_of({larger}), bench_of({timed})},
      {stopped_early, bench_of({timed})}};
  for (const auto& [before, after] : undecided) {
    EXPECT_EQ(outcome(before, after, false), Decision::Outcome::inconclusive) << dump_json(to_json(before));
    EXPECT_EQ(outcome(before, after, true), Decision::Outcome::failed) << dump_json(to_json(before));
  }
  EXPECT_EQ(outcome(bench_of({timed}), bench_of({timed}), true), Decision::Outcome::passed);
}

TEST(Comparison, RefusesDifferentKindsOfMeasurement) {
  const Results before = bench_of({timed_result("a", {1})});
  Results after = before;
  after.context.device = "other GPU";
  EXPECT_THROW(compare_runs(before, after, {}, false), Error);
  EXPECT_TRUE(gate_passes(compare_runs(before, after, {}, true)));
  after.results[0].timing->cold = true;
  EXPECT_THROW(compare_runs(before, after, {}, true), Error);
  EXPECT_THROW(compare_runs(before, {.results = {{.id = "a"}}}, {}, true), Error);
}

TEST(Settling, BimodalTimesNeedMoreRepetitions) {
  EXPECT_TRUE(is_settled(std::vector<double>{312, 313, 311, 312, 312, 314, 311, 312, 313, 312}, 0.05));
  EXPECT_FALSE(is_settled(std::vector<double>{391, 391, 392, 390, 266, 264, 268, 391, 264, 391}, 0.05));
}

}  // namespace
}  // namespace opgate
