#pragma once

#include <span>
#include <string>
#include <vector>

#include "reports/results/results.hpp"

namespace opgate {

// Each report displays the decision that the gate has stored in the results.

struct ConsoleStyle {
  bool color = false;
  bool every_case = false;  ///< A line for each case, even when the run is large.
};

/// Prints a line for each case (or a table of ops, for a large run), then the failures, then the totals.
std::string render_console(const Results& results, ConsoleStyle style = {});
/// If there is an `envelope`, the results are written inside that object, under the key "opgate".
std::string render_json(const Results& results, const Json& envelope = {});
std::string render_junit(const Results& results);
/// The text always fits in a pull-request comment.
std::string render_markdown(const Results& results);
/// SARIF 2.1.0: one result for each bug, each group of failures, and each kind of weak case.
std::string render_sarif(const Results& results);
/// The coverage of the shaders, as an LCOV tracefile.
std::string render_lcov(const Results& results);
/// One page that works offline. `history` holds earlier runs on the same device, oldest first.
std::string render_html(const Results& results, std::span<const Results> history = {});

/// Where reports go. An empty path means no report, and "-" standard output.
struct ReportPaths {
  std::string json;
  std::string junit;
  std::string markdown;
  std::string html;
  std::string sarif;
  std::string lcov;

  /// Those that are not empty.
  std::vector<std::string> wanted() const;
};

/// Throws Error if a report could not be written, or two share a path. Call it before the work starts.
void check_report_paths(const ReportPaths& paths);

/// Writes the report files, and then prints the console report. That goes to standard output, or to standard
/// error if another report uses standard output. It is coloured on a terminal, unless NO_COLOR is set. If one
/// report can't be written, the others still are, and then Error is thrown. `envelope` is as for render_json.
void publish(const Results& results, const ReportPaths& paths, bool every_case = false,
             std::span<const Results> history = {}, const Json& envelope = {});

}  // namespace opgate
