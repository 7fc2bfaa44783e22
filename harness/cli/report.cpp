#include <memory>

#include "harness/bench/google_json.hpp"
#include "harness/cli/options.hpp"
#include "harness/gate/conclude.hpp"
#include "harness/gate/merge.hpp"
#include "harness/gate/outputs.hpp"
#include "reports/results/results.hpp"

namespace opgate {
namespace {

struct ReportArguments {
  std::vector<std::string> files;
  bool partial = false;
  bool allow_weak = false;
  bool verbose = false;
  ReportPaths reports;
};

int report_files(const ReportArguments& arguments) {
  check_reports(arguments.reports, {.files = arguments.files});
  std::vector<StoredResults> stored;
  stored.reserve(arguments.files.size());
  for (const std::string& file : arguments.files) stored.push_back(open_results(file));
  std::vector<Results> runs = merge_results(std::move(stored), arguments.partial);

  Results& latest = runs.back();
  latest.context.allow_weak = latest.context.allow_weak || arguments.allow_weak;
  const bool google_format = latest.context.command == "bench" && !arguments.reports.json.empty();
  return conclude(latest, arguments.reports, arguments.verbose, std::span(runs).first(runs.size() - 1),
                  google_format ? google_benchmark_json(latest) : Json());
}

}  // namespace

Command report_command() {
  Command command{
      "report",
      "Merge results files and write reports from them",
      {"opgate report shard-*.json --junit report.xml", "opgate report nightly/*.json --html history.html"}};
  const auto arguments = std::make_shared<ReportArguments>();
  command
      .list("RESULTS", "FILE", arguments->files,
            "Results files: the shards of one run, or several runs on one device")
      .required = true;
  command.flag("--partial", arguments->partial,
               "Write the reports even if a shard is missing or incomplete; the exit status is then 1");
  add_allow_weak_option(command, arguments->allow_weak);
  add_report_options(command, arguments->reports);
  add_lcov_option(command, arguments->reports);
  command.flag("--verbose", arguments->verbose, "Print a line for each case, even in a large run");
  command.action = [arguments] { return report_files(*arguments); };
  return command;
}

}  // namespace opgate
