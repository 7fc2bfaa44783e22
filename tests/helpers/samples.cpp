#include "tests/helpers/samples.hpp"

#include <array>
#include <utility>

namespace opgate {

std::string awkward_text() {
  return std::string("</script><img src=x onerror=\"document.title='hit'\"> ]]> `a|b` @all \x1b[2J") + '\0' +
         "\n\xff";
}

Result sample_failure(std::string id) {
  return {.id = std::move(id),
          .op = "mm",
          .status = Status::fail,
          .message = "4 of 12 elements are wrong",
          .kernels = {"my_matmul"},
          .budget_used = 812.5,
          .device_us = 41.5,
          .reproducer = "opgate-out/tail.json",
          .dtype = "f16",
          .layout = "transposed",
          .elements = 12,
          .wrong = 4,
          .unconstrained = 1,
          .worst = {{"out0", {1, 5}, "0.25", "3", "[2.99, 3.01]"}},
          .diagnosis = Diagnosis{DiagnosisKind::tail, "only the last 2 columns"},
          .error_map = {"....##", "....##"},
          .rerun = "opgate run --filter mm/tail",
          .fails_run = true};
}

Results sample_run(int passes) {
  Results run{
      .context = {.backend = "vulkan", .device = "Test GPU", .driver = "test 1.0", .seed = UINT64_MAX}};
  for (int i = 0; i < passes; ++i) {
    const std::string op = std::array{"add", "mm", "softmax"}[i % 3];
    run.results.push_back({.id = fmt::format("{}/n={}", op, i),
                           .op = op,
                           .status = Status::pass,
                           .kernels = {op + "_kernel"},
                           .device_us = 10.0 + i,
                           .dtype = i % 2 == 0 ? "f32" : "f16",
                           .layout = "contiguous",
                           .elements = 4});
  }
  run.results.push_back(sample_failure("mm/tail"));
  run.context.selected = passes + 1;
  return run;
}

Finding sample_race() {
  return {.kind = FindingKind::race,
          .message = "`partial` is written and read with no barrier between",
          .places = {{.file = "sum.comp",
                      .line = 3,
                      .column = 3,
                      .source = "  partial[i] = x;",
                      .note = "written here"},
                     {.file = "sum.comp", .line = 4, .source = "  y = partial[0];", .note = "read here"}},
          .variable = "partial",
          .invocation = "local (1, 0, 0)",
          .device = "32 lanes"};
}

Results sample_check() {
  Results run = sample_run(1);
  run.context.command = "check";
  run.results.pop_back();
  for (int i = 0; i < 3; ++i) {
    Finding race = sample_race();
    if (i == 2) std::swap(race.places[0], race.places[1]);
    run.results.push_back({.id = fmt::format("sum/n={}", i),
                           .op = "sum",
                           .status = Status::fail,
                           .message = race.message,
                           .reproducer = fmt::format("opgate-out/{}.json", i),
                           .rerun = fmt::format("opgate check --filter sum/n={}", i),
                           .findings = {race},
                           .fails_run = true});
  }
  run.sources = {{"sum.comp",
                  "#version 450\nvoid main() {\n  partial[i] = x;\n  y = partial[0];\n}  // </script><b>\n"}};
  return run;
}

Results sample_bench() {
  const Result copy{
      .id = "copy",
      .op = "clone",
      .status = Status::pass,
      .device_us = 100,
      .timing = Measurement{.samples_us = {{99, 100, 300}, {98}, {102}}, .bytes = 5e6, .flops = 1e6},
      .change = Change{Trend::same, 100, 1, 0.98, 1.02}};
  const Result gemm{.id = "gemm",
                    .op = "mm",
                    .status = Status::pass,
                    .device_us = 2000,
                    .timing = Measurement{.samples_us = {{2000}}, .bytes = 1e6, .flops = 5e8},
                    .change = Change{Trend::slower, 1000, 2, 1.9, 2.1},
                    .fails_run = true};
  return {{.command = "bench",
           .device = "Test GPU",
           .peak_gb_per_s = 100,
           .peak_gflop_per_s = 1000,
           .threshold = 0.05},
          {copy, gemm}};
}

}  // namespace opgate
