#include "harness/bench/sampler.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "reports/results/speed.hpp"

namespace opgate {
namespace {

constexpr double kSampleMicroseconds = 1000;  // Much longer than a timestamp tick or a queue submit.
constexpr int kLargestBatch = 1000;
constexpr int kLargestColdBatch = 4;  // Emptying the cache takes far longer than a tiny kernel.
constexpr size_t kFewestSamples = 3;
constexpr size_t kSamplesToSettle = 10;
constexpr size_t kMostSamples = 100;
constexpr double kSteadyError = 0.005;
constexpr double kShortestTime = 1e-3;  // A graph with nothing to do may take no time at all.

/// Grows by doubling, so that the backend does not record its commands again after every small change.
int batch_for(double microseconds, int batch, bool cold) {
  const int largest = cold ? kLargestColdBatch : kLargestBatch;
  while (batch < largest && batch * microseconds < kSampleMicroseconds) batch *= 2;
  return std::min(batch, largest);
}

bool is_steady(const std::vector<double>& samples) {
  constexpr double kMedianInefficiency = 1.2533;  // Standard error of the median / that of the mean.
  return samples.size() >= kSamplesToSettle &&
         kMedianInefficiency * relative_spread(samples) / std::sqrt(samples.size()) < kSteadyError;
}

}  // namespace

double wall_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Measurement take_samples(Executable& executable, const Sampling& sampling, const WallClock& now) {
  int batch = 1;
  Timing timing;
  const double warm_at = now() + sampling.warmup_seconds;
  for (int timed_batch = 0; timed_batch != batch || now() < warm_at;) {
    timed_batch = batch;
    timing = executable.time(batch, sampling.cold);
    batch = batch_for(timing.microseconds, batch, sampling.cold);
  }

  std::vector<double> samples;
  const double deadline = now() + sampling.budget_seconds;
  while (samples.size() < kFewestSamples ||
         (samples.size() < kMostSamples && now() < deadline && !is_steady(samples))) {
    // Whole nanoseconds: more digits would only make the results file longer.
    const double nanoseconds = std::round(executable.time(batch, sampling.cold).microseconds * 1e3);
    samples.push_back(std::max(kShortestTime, nanoseconds / 1e3));
  }
  return {.samples_us = {samples}, .cold = sampling.cold, .host_clock = !timing.device_clock};
}

}  // namespace opgate
