#include "harness/cli/options.hpp"

#include <charconv>

#include "harness/gate/outputs.hpp"
#include "harness/gate/run.hpp"
#include "harness/manifest/python_kernels.hpp"
#include "reports/render/render.hpp"
#include "support/files/files.hpp"

namespace opgate {
namespace {

constexpr int64_t kMaxJobs = 1024;
constexpr int64_t kMaxShards = 1'000'000;

void parse_shard(const std::string& text, WorkloadOptions& options) {
  const size_t slash = text.find('/');
  if (slash == std::string::npos) fail("expected I/N, such as 1/4, not \"{}\"", text);
  options.shards = parse_integer(text.substr(slash + 1), 1, kMaxShards);
  options.shard = parse_integer(text.substr(0, slash), 1, options.shards);
}

void parse_seed(const std::string& text, uint64_t& seed) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seed);
  if (error != std::errc() || *end != '\0')
    fail("expected an integer from 0 to {}, not \"{}\"", UINT64_MAX, text);
}

int64_t parse_steps(const std::string& text) {
  constexpr double kMostSteps = 1e17;
  double steps = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), steps);
  if (error != std::errc() || *end != '\0' || !(steps >= 1 && steps <= kMostSteps))
    fail("expected a number of steps from 1 to 1e17, such as 1e10, not \"{}\"", text);
  return static_cast<int64_t>(steps);
}

}  // namespace

void add_workload_options(Command& command, WorkloadOptions& options) {
  command.list("PATH", "PATH", options.paths,
               "Case files, or folders to search for them (default: the shipped suite)");
  command.list("--filter", "GLOB", options.selection.filters,
               "Select the cases whose id matches; * also matches /");
  command.list("--exclude", "GLOB", options.selection.excludes, "Leave out the cases whose id matches");
  command.list("--tag", "TAG", options.selection.tags, "Select the cases that have this tag");
  command.flag("--all", options.all, "Also select the slow cases of the shipped suite");
  command.custom(
      "--shard", "I/N", [&](const std::string& text) { parse_shard(text, options); },
      "Split the cases into N shards, and select shard I (1 to N)");
  command.text("--timings", "RESULTS", options.timings_file,
               "Balance the shards using each case's time in this results file");
  add_kernel_options(command, options);
}

void add_kernel_options(Command& command, WorkloadOptions& options) {
  command.list("--kernel", "FILE|NAME", options.kernels,
               "The kernel to test: a manifest, a Python file (FILE.py or FILE.py:NAME), a built-in "
               "kernel, or `torch`");
  command.custom(
      "--seed", "N", [&](const std::string& text) { parse_seed(text, options.seed); },
      "The random seed; the same seed and case id always give the same data (default 0)");
  const auto take_out = [&](const std::string& folder) {
    check_writable_folder(folder);
    options.out = folder;
  };
  command.custom("--out", "DIR", take_out, "The folder for reproducers (default opgate-out)");
}

void add_pool_options(Command& command, PoolOptions& options, std::vector<std::string>* devices) {
  command.text("--backend", "NAME", options.backend.backend,
               "What runs the cases: vulkan (default), interpreter, cpu, or the path of a plugin");
  if (devices == nullptr) {
    command.text("--device", "INDEX|NAME", options.backend.device,
                 "A device that `opgate devices` lists (default: the best GPU)");
  } else {
    command.list(
        "--device", "INDEX|NAME|all", *devices,
        "A device that `opgate devices` lists (default: the best GPU). Repeat it, or give `all` for all "
        "GPUs, to divide the cases among devices");
  }
  command.flag("--validate", options.backend.validate, "Run under the Khronos validation layer");
  add_worker_options(command, options);
}

void add_worker_options(Command& command, PoolOptions& options) {
  command.integer("--jobs", options.jobs, 1, kMaxJobs,
                  "The number of worker processes (default: one per core, up to 16)");
  command.number("--timeout", "SECONDS", options.timeout,
                 fmt::format("The time limit for one case (default {:g})", options.timeout));
}

PoolOptions pool_for(const std::vector<std::string>& kernels, PoolOptions options) {
  options.backend = backend_for(kernels, options.backend);
  return options;
}

void add_gate_options(Command& command, GateOptions& options) {
  command.list("--expectations", "FILE", options.expectation_files,
               "A file that lists known failures, which then do not fail the run");
  command.flag("--fail-fast", options.fail_fast, "Stop at the first failure");
  command.flag("--require-supported", options.require_supported, "Treat every unsupported case as a failure");
  const auto take_coverage = [&](const std::string& file) { options.coverage.add(file); };
  command
      .custom("--coverage", "RESULTS", take_coverage,
              "Fail each selected case that ran in this results file but can't run now")
      .repeatable = true;
  add_allow_weak_option(command, options.allow_weak);
}

void add_allow_weak_option(Command& command, bool& allow_weak) {
  command.flag(
      "--allow-weak", allow_weak,
      "Let the run pass even if all its cases are weak, which means that a wrong kernel could pass them");
}

void add_shrink_option(Command& command, int64_t& seconds) {
  constexpr int64_t kDay = 86400;
  command.integer("--shrink", seconds, 0, kDay,
                  fmt::format("Seconds to spend on shrinking failures (default {})", seconds));
}

void add_report_options(Command& command, ReportPaths& paths) {
  const auto add = [&](const char* option, std::string& path, const char* help) {
    command.text(option, "FILE", path, help).names_report = true;
  };
  add("--json", paths.json, "Write the results as JSON; - means standard output");
  add("--junit", paths.junit, "Write a JUnit report");
  add("--markdown", paths.markdown, "Write a Markdown report");
  add("--html", paths.html, "Write an HTML report");
  add("--sarif", paths.sarif, "Write a SARIF report, for editors and code scanning");
}

void add_steps_option(Command& command, int64_t& steps) {
  command.custom(
      "--steps", "N", [&steps](const std::string& text) { steps = parse_steps(text); },
      fmt::format("The interpreter's budget of steps for each kernel (default {:.0e})",
                  static_cast<double>(steps)));
}

void add_lcov_option(Command& command, ReportPaths& paths) {
  command.text("--lcov", "FILE", paths.lcov, "Write the coverage of the shaders, as an LCOV tracefile")
      .names_report = true;
}

CommandInputs inputs_of(const WorkloadOptions& workload, const PoolOptions& pool,
                        const ReportPaths& reports) {
  CommandInputs inputs{.cases = workload.paths.empty() ? std::vector{shipped_suite()} : workload.paths,
                       .kernels = workload.kernels,
                       .files = {pool.backend.backend, pool.program},
                       .ignored = reports.wanted()};
  inputs.ignored.push_back(workload.out);
  return inputs;
}

void check_reports(const ReportPaths& reports, CommandInputs inputs, const WorkloadOptions& workload,
                   const GateOptions& gate) {
  inputs.files.insert(inputs.files.end(), gate.expectation_files.begin(), gate.expectation_files.end());
  check_reports(reports, inputs);

  // The results of a whole run may replace the earlier results that it used, as a rolling baseline.
  ReportPaths others = reports;
  if (workload.shards == 1) others.json.clear();
  CommandInputs earlier{.files = gate.coverage.files()};
  earlier.files.push_back(workload.timings_file);
  refuse_to_overwrite(others.wanted(), earlier);
}

}  // namespace opgate
