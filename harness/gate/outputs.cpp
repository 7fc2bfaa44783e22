#include "harness/gate/outputs.hpp"

#include <algorithm>
#include <set>

#include "support/text/tell.hpp"

namespace opgate {
namespace {

namespace fs = std::filesystem;

bool is_same_file(const std::string& one, const std::string& other) {
  std::error_code missing;
  return fs::equivalent(one, other, missing);
}

}  // namespace

void refuse_to_overwrite(const std::vector<std::string>& outputs, const CommandInputs& inputs) {
  for (const std::string& output : outputs) {
    std::error_code missing;
    if (output == "-" || !fs::is_regular_file(output, missing)) continue;
    // A search for cases skips a report, but it reads any other JSON file, even one that is named as an
    // output.
    CommandInputs searched = inputs;
    std::erase_if(searched.ignored, [](const std::string& path) {
      std::error_code ignored;
      return fs::is_regular_file(path, ignored) && !is_report_file(path);
    });
    for (const std::string& input : all_files_of(searched)) {
      if (!is_same_file(input, output)) continue;
      fail("{}: this command reads that file{}, so it can't also write its output there; choose another path",
           output, input == output ? "" : fmt::format(" (as {})", input));
    }
  }
}

void check_reports(const ReportPaths& reports, const CommandInputs& inputs) {
  refuse_to_overwrite(reports.wanted(), inputs);
  check_report_paths(reports);
}

EarlierReports::EarlierReports(const std::vector<std::string>& reports,
                               const std::vector<std::string>& inputs) {
  for (const std::string& report : reports) {
    if (report == "-" || !is_report_file(report)) continue;
    if (std::ranges::any_of(inputs, [&](const std::string& input) { return is_same_file(input, report); }))
      continue;
    std::error_code error;
    // A report is written through a symbolic link, so the link stays and its target moves.
    const fs::path from = fs::canonical(report, error);
    fs::path to = from.string() + ".previous";
    while (fs::exists(to, error) && !is_report_file(to)) to += ".previous";
    fs::rename(from, to, error);
    if (error) {
      tell(fmt::format("warning: {} is from an earlier run, and can't be moved aside: {}", report,
                       error.message()));
    } else {
      moved_.push_back({report, from, to});
    }
  }
}

EarlierReports::~EarlierReports() {
  for (const Moved& moved : moved_) {
    std::error_code ignored;
    if (fs::exists(moved.from, ignored)) {
      fs::remove(moved.to, ignored);
    } else {
      tell(fmt::format("{} was not written; the earlier run's report is now {}", moved.name,
                       moved.to.string()));
    }
  }
}

}  // namespace opgate
