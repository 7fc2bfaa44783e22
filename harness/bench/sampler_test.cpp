#include "harness/bench/sampler.hpp"

#include <gmock/gmock.h>

namespace opgate {
namespace {

/// Has a simulated clock. `run_us` gives the duration of a run that starts at a given time.
class ScriptedExecutable : public Executable {
 public:
  explicit ScriptedExecutable(std::function<double(double seconds)> run_us) : run_us_(std::move(run_us)) {}

  Timing time(int runs, bool cold) override {
    const double microseconds = run_us_(seconds);
    seconds += (runs * microseconds + 100) / 1e6;
    last_runs = runs;
    last_cold = cold;
    return {microseconds, false};
  }
  Measurement sample(const Sampling& sampling) {
    return take_samples(*this, sampling, [&] { return seconds; });
  }

  void write(ValueId /*value*/, std::span<const std::byte> /*bytes*/) override {}
  Timing run() override { return time(1, false); }
  void read(ValueId /*value*/, std::span<std::byte> /*bytes*/) override {}
  void resize(const Graph& /*graph*/) override {}
  const std::vector<NodeInfo>& nodes() const override { return nodes_; }

  double seconds = 0;
  int last_runs = 0;
  bool last_cold = false;

 private:
  std::function<double(double)> run_us_;
  std::vector<NodeInfo> nodes_;
};

TEST(Sampler, WarmsUpByTimeAndStopsOnceSteady) {
  ScriptedExecutable ramping([](double seconds) { return seconds < 0.19 ? 5000 : 2000; });
  const Measurement measurement = ramping.sample({.warmup_seconds = 0.2, .budget_seconds = 10});
  EXPECT_EQ(measurement.samples_us.at(0), std::vector<double>(10, 2000));
  EXPECT_EQ(ramping.last_runs, 1);
  EXPECT_TRUE(measurement.host_clock);
}

TEST(Sampler, BatchesATinyKernelEvenWithNoWarmUp) {
  ScriptedExecutable tiny([](double) { return 3; });
  tiny.sample({});
  EXPECT_EQ(tiny.last_runs, 512);
  EXPECT_TRUE(tiny.sample({.cold = true}).cold);
  EXPECT_TRUE(tiny.last_cold);
}

TEST(Sampler, StopsSamplingNoisyTimesWhenTheBudgetEnds) {
  int call = 0;
  ScriptedExecutable noisy([&](double) { return 2000 + 500 * (call++ % 5); });
  EXPECT_GT(noisy.sample({.budget_seconds = 0.1}).samples_us.at(0).size(), 10U);
  EXPECT_NEAR(noisy.seconds, 0.1, 0.01);
}

TEST(Sampler, NeverReportsATimeOfZero) {
  EXPECT_THAT(ScriptedExecutable([](double) { return 0; }).sample({}).samples_us.at(0),
              ::testing::Each(::testing::Gt(0)));
}

}  // namespace
}  // namespace opgate
