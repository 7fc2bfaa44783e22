#include "harness/bench/google_json.hpp"

#include <benchmark/benchmark.h>

#include <sstream>

#include "reports/render/text.hpp"
#include "reports/results/speed.hpp"

namespace opgate {
namespace {

/// Uses the case's id as the name of each run, and the device's time as both the real and the CPU time.
class CaseReporter : public benchmark::JSONReporter {
 public:
  explicit CaseReporter(const Results& results) : results_(results) {}

  void ReportRuns(const std::vector<Run>& reports) override {
    std::vector<Run> runs = reports;
    for (Run& run : runs) {
      run.run_name = {.function_name =
                          printable_line(results_.results[std::stoul(run.run_name.function_name)].id)};
      run.cpu_accumulated_time = run.real_accumulated_time;
    }
    JSONReporter::ReportRuns(runs);
  }

 private:
  const Results& results_;
};

void register_case(size_t index, const Measurement& measurement) {
  const std::vector<double> times = repetition_times(measurement);
  const auto repeat = [&measurement, times, next = size_t{0}](benchmark::State& state) mutable {
    const double seconds = times.at(next++) / 1e6;
    for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(seconds);
    if (measurement.bytes > 0) state.counters["bytes_per_second"] = measurement.bytes / seconds;
    if (measurement.flops > 0) state.counters["flops_per_second"] = measurement.flops / seconds;
  };
  // NOLINTNEXTLINE(readability-redundant-string-cstr): before version 1.8 the library takes no std::string.
  benchmark::RegisterBenchmark(std::to_string(index).c_str(), repeat)
      ->UseManualTime()
      ->Iterations(1)
      ->Repetitions(static_cast<int>(times.size()))
      ->Unit(benchmark::kMicrosecond);
}

}  // namespace

Json google_benchmark_json(const Results& results) {
  bool any = false;
  for (size_t i = 0; i < results.results.size(); ++i) {
    if (!results.results[i].timing) continue;
    register_case(i, *results.results[i].timing);
    any = true;
  }
  std::ostringstream text;
  CaseReporter reporter(results);
  reporter.SetOutputStream(&text);
  if (any) {
    benchmark::RunSpecifiedBenchmarks(&reporter, "all");
    benchmark::ClearRegisteredBenchmarks();
  } else {
    reporter.ReportContext({});
    reporter.Finalize();
  }

  Json report = parse_json(text.str(), "Google Benchmark's report");
  Json context = *report.find("context");
  context.set("device", results.context.device)
      .set("driver", results.context.driver)
      .set("opgate_version", results.context.opgate_version);
  return report.set("context", context);
}

}  // namespace opgate
