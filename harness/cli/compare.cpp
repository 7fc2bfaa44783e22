#include <charconv>
#include <cmath>
#include <memory>

#include "harness/cli/compare_options.hpp"
#include "harness/cli/options.hpp"
#include "harness/gate/conclude.hpp"
#include "harness/gate/outputs.hpp"
#include "reports/results/results.hpp"

namespace opgate {
namespace {

struct CompareArguments {
  std::string old_file;
  std::string new_file;
  ComparisonRule rule;
  bool any_device = false;
  bool allow_weak = false;
  ReportPaths reports;
};

/// A bare 5 could mean 5% or five times, so it is refused.
double parse_threshold(const std::string& text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string_view unit = end;
  if (error == std::errc() && std::isfinite(value) && value >= 0) {
    if (unit == "%") return value / 100;
    if (unit.empty() && value < 1) return value;
  }
  fail("expected a percentage such as 5%, or a fraction below 1 such as 0.05, not \"{}\"", text);
}

Results compare_files(const CompareArguments& arguments) {
  const Results before = open_results(arguments.old_file).results;
  Results after = open_results(arguments.new_file).results;
  try {
    return compare_runs(before, std::move(after), arguments.rule, arguments.any_device);
  } catch (const Error& error) {
    fail("{} and {} can't be compared: {}", arguments.old_file, arguments.new_file, error.what());
  }
}

}  // namespace

void add_comparison_options(Command& command, ComparisonRule& rule) {
  command.custom(
      "--threshold", "PERCENT", [&](const std::string& text) { rule.threshold = parse_threshold(text); },
      fmt::format("Changes in time up to this size count as no change (default {:g}%)",
                  rule.threshold * 100));
  command.flag("--strict", rule.strict, "Fail when a comparison is inconclusive");
}

Command compare_command() {
  Command command{"compare",
                  "Compare two results files, both from bench or both from run",
                  {"opgate compare main.json branch.json --threshold 3% --markdown comment.md"}};
  const auto arguments = std::make_shared<CompareArguments>();
  command.text("OLD", "FILE", arguments->old_file, "The baseline's results file").required = true;
  command.text("NEW", "FILE", arguments->new_file, "The new results file").required = true;
  add_comparison_options(command, arguments->rule);
  command.flag("--any-device", arguments->any_device, "Allow the two files to come from different devices");
  add_allow_weak_option(command, arguments->allow_weak);
  add_report_options(command, arguments->reports);
  command.action = [arguments] {
    check_reports(arguments->reports, {.files = {arguments->old_file, arguments->new_file}});
    Results compared = compare_files(*arguments);
    compared.context.allow_weak = compared.context.allow_weak || arguments->allow_weak;
    return conclude(compared, arguments->reports);
  };
  return command;
}

}  // namespace opgate
