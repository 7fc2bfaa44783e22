#include "harness/cli/options.hpp"

#include <charconv>

#include "harness/gate/run.hpp"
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

}  // namespace

void add_workload_options(Command& command, WorkloadOptions& options) {
  command.list("PATH", "PATH", options.paths,
               "Case files, or folders to search; with none, the shipped suite");
  command.list("--filter", "GLOB", options.selection.filters, "Take the cases whose id matches; * crosses /");
  command.list("--exclude", "GLOB", options.selection.excludes, "Leave out the cases whose id matches");
  command.list("--tag", "TAG", options.selection.tags, "Take the cases with this tag");
  command.flag("--all", options.all, "Take the shipped suite's slow cases too");
  command.custom(
      "--shard", "I/N", [&](const std::string& text) { parse_shard(text, options); },
      "Take part I, from 1, of N");
  command.text("--timings", "RESULTS", options.timings_file,
               "Balance the shards by what each case cost in this stored run");
  add_kernel_options(command, options);
}

void add_kernel_options(Command& command, WorkloadOptions& options) {
  command.list("--kernel", "MANIFEST|NAME", options.kernels,
               "Test this kernel: your own, or one built-in variant");
  command.custom(
      "--seed", "N", [&](const std::string& text) { parse_seed(text, options.seed); },
      "With a case's id, this fixes its data (default 0)");
  const auto take_out = [&](const std::string& folder) {
    check_writable_folder(folder);
    options.out = folder;
  };
  command.custom("--out", "DIR", take_out, "Where reproducers go (default opgate-out)");
}

void add_pool_options(Command& command, PoolOptions& options, std::vector<std::string>* devices) {
  command.text("--backend", "NAME", options.backend.backend,
               "vulkan (default), cpu, or the path of a plugin");
  if (devices == nullptr) {
    command.text("--device", "INDEX|NAME", options.backend.device,
                 "One of `opgate devices` (default: the best)");
  } else {
    command.list("--device", "INDEX|NAME|all", *devices,
                 "One of `opgate devices` (default: the best); several, or all the GPUs, share the cases");
  }
  command.flag("--validate", options.backend.validate, "Run under the Khronos validation layer");
  command.integer("--jobs", options.jobs, 1, kMaxJobs, "Worker processes (default: one a core, up to 16)");
  command.number("--timeout", "SECONDS", options.timeout,
                 fmt::format("The limit for one case (default {:g})", options.timeout));
}

void add_gate_options(Command& command, GateOptions& options) {
  command.list("--expectations", "FILE", options.expectation_files, "Known failures");
  command.flag("--fail-fast", options.fail_fast, "Stop at the first failure");
  command.flag("--require-supported", options.require_supported, "Fail a case that is unsupported");
  command.text("--coverage", "RESULTS", options.coverage_file,
               "Fail an unsupported case that ran in this stored run");
}

void add_shrink_option(Command& command, int64_t& seconds) {
  constexpr int64_t kDay = 86400;
  command.integer("--shrink", seconds, 0, kDay,
                  fmt::format("Seconds to spend on shrinking failures (default {})", seconds));
}

void add_report_options(Command& command, ReportPaths& paths) {
  command.text("--json", "FILE", paths.json, "Write the results as JSON; - is standard output");
  command.text("--junit", "FILE", paths.junit, "Write a JUnit report");
  command.text("--markdown", "FILE", paths.markdown, "Write a Markdown report");
  command.text("--html", "FILE", paths.html, "Write an HTML report");
}

}  // namespace opgate
