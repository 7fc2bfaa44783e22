// opgate_study [PROCESSES]: how often the comparison cries wolf, and how often it finds 20% more work, on
// this machine. It times a kernel, and a version that does more work, as `opgate bench` does, and resamples
// the repetitions.
#include <fmt/format.h>

#include <map>
#include <random>

#include "harness/bench/rounds.hpp"
#include "harness/cli/command.hpp"
#include "harness/select/workload.hpp"
#include "reports/results/speed.hpp"

namespace opgate::study {
namespace {

constexpr int kTrials = 10'000;
/// Rounds are drawn in runs of this many, which keeps the noise that neighbours share.
constexpr size_t kBlock = 4;

const std::string kFolder = OPGATE_SOURCE_DIR "/tools/studies/timing/";
const std::string kKernel = kFolder + "scramble.json";
const std::string kSlowerKernel = kKernel + "#steps=120";

Timings collect(const std::string& kernel, BenchOptions options, int64_t processes) {
  const Workload workload(
      {.paths = {kFolder + "cases.json"}, .selection = {.filters = {"study/small"}}, .kernels = {kernel}});
  options.repetitions = processes;
  return run_rounds({workload.job(0)}, options,
                    [](size_t, const Result& result) -> bool { fail("{}", result.message); });
}

std::vector<double> times_of(const std::optional<Result>& result) {
  return repetition_times(result->timing.value());
}

template <class Trial>
void print_rates(std::string_view label, Trial trial) {
  std::mt19937_64 random(0);
  std::map<Trend, double> rates;
  for (int i = 0; i < kTrials; ++i) rates[trial(random)] += 100.0 / kTrials;
  fmt::print("| {} | {:.2f}% | {:.2f}% | {:.2f}% | {:.2f}% |\n", label, rates[Trend::slower],
             rates[Trend::faster], rates[Trend::same], rates[Trend::inconclusive]);
}

struct StoredRun {
  std::vector<double> times;
  Context context;
};

/// A stored run is a stretch of consecutive processes, so that the machine's drift between two runs is kept.
StoredRun draw_stored(const Timings& timings, std::mt19937_64& random) {
  const std::vector<double> all = times_of(timings.results[0]);
  const std::vector<int64_t> looks = planned_checkpoints({});
  const auto start = static_cast<int64_t>(random() % (all.size() - looks.back() + 1));
  StoredRun run;
  for (const int64_t look : looks) {
    run.times.assign(all.begin() + start, all.begin() + start + look);
    if (is_settled(run.times, ComparisonRule().threshold)) break;
  }
  set_peaks(run.context, std::span(timings.peaks).subspan(start, run.times.size()));
  return run;
}

void print_stored(std::string_view label, const Timings& before, const Timings& after) {
  print_rates(label, [&](std::mt19937_64& random) {
    const StoredRun old_run = draw_stored(before, random);
    const StoredRun new_run = draw_stored(after, random);
    return compare_times(old_run.times, new_run.times, allowing_drift({}, old_run.context, new_run.context))
        .trend;
  });
}

void print_interleaved(std::string_view label, const Timings& timings, const BenchOptions& options) {
  const std::vector<double> old_times = times_of(timings.baselines[0]);
  const std::vector<double> new_times = times_of(timings.results[0]);
  print_rates(label, [&](std::mt19937_64& random) {
    std::vector<double> before;
    std::vector<double> after;
    size_t round = 0;
    for (const int64_t look : planned_checkpoints(options)) {
      while (std::ssize(before) < look) {
        round = (before.size() % kBlock == 0 ? random() : round + 1) % old_times.size();
        before.push_back(old_times[round]);
        after.push_back(new_times[round]);
      }
      const Trend trend = compare_times(before, after, interleaved_rule(options, 1)).trend;
      if (trend != Trend::inconclusive) return trend;
    }
    return Trend::inconclusive;
  });
}

int run_study(int64_t processes) {
  const BenchOptions stored{.workers = {.program = OPGATE_PROGRAM}};
  BenchOptions interleaved = stored;
  interleaved.against = Baseline{stored.workers, kKernel};

  const Timings first = collect(kKernel, stored, processes);
  const Timings second = collect(kKernel, stored, processes);
  const Timings more_work = collect(kSlowerKernel, stored, processes);
  const Timings unchanged = collect(kKernel, interleaved, processes);
  const Timings changed = collect(kSlowerKernel, interleaved, processes);

  const std::vector<double> times = times_of(first.results[0]);
  fmt::print(
      "{}: {} processes a series. The kernel takes {:.0f} us, with a spread of {:.1f}% between processes; "
      "the version with more work takes {:.3f} times as long.\n\n",
      Pool(stored.workers).device().driver, processes, median(times), 100 * relative_spread(times),
      *changed.results[0]->change->ratio);
  fmt::print("| comparison | slower | faster | same | inconclusive |\n| --- | ---: | ---: | ---: | ---: |\n");
  print_stored("unchanged, stored", first, second);
  print_interleaved("unchanged, interleaved", unchanged, interleaved);
  print_stored("20% more work, stored", second, more_work);
  print_interleaved("20% more work, interleaved", changed, interleaved);
  return kExitPassed;
}

}  // namespace
}  // namespace opgate::study

int main(int argc, char** argv) {
  return opgate::exit_status_of(
      [&] { return opgate::study::run_study(argc > 1 ? opgate::parse_integer(argv[1], 40, 10'000) : 60); });
}
