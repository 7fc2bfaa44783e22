#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <set>

#include "reports/render/bugs.hpp"
#include "reports/render/node_times.hpp"
#include "reports/render/prose.hpp"
#include "reports/render/render.hpp"
#include "reports/render/summary.hpp"
#include "reports/render/tables.hpp"
#include "reports/render/text.hpp"
#include "reports/render/thoroughness.hpp"

namespace opgate {
namespace {

constexpr size_t kSmallRun = 100;
constexpr size_t kConsoleGroups = 30;
constexpr size_t kConsoleGaps = 12;
constexpr size_t kConsoleNodes = 200;
constexpr size_t kConsoleIds = 5;  ///< How many ids are listed for each group.
/// A cell that is longer than this does not widen its column. It only shifts the rest of its row.
constexpr size_t kWidestColumn = 100;

class ConsoleWriter {
 public:
  explicit ConsoleWriter(bool color) : color_(color) {}
  std::string take() { return std::move(out_); }

  void line(const std::string& text) { out_ += text + '\n'; }

  std::string paint(const Cell& cell) const {
    if (!color_ || cell.tone == Tone::plain || cell.text.empty()) return cell.text;
    const char* code = cell.tone == Tone::good ? "32" : cell.tone == Tone::doubtful ? "33" : "1;31";
    return fmt::format("\x1b[{}m{}\x1b[0m", code, cell.text);
  }

  void table(Table table) {
    if (table.rows.empty()) return;
    auto& titles = *table.rows.emplace(table.rows.begin());
    for (const Column& column : table.columns) titles.push_back({column.title});
    std::vector<size_t> widths(table.columns.size());
    for (const auto& row : table.rows) {
      for (size_t i = 0; i < row.size(); ++i) {
        widths[i] = std::clamp(text_width(row[i].text), widths[i], kWidestColumn);
      }
    }
    line("");
    for (const auto& row : table.rows) {
      std::string text;
      for (size_t i = 0; i < row.size(); ++i) {
        const std::string padding(widths[i] - std::min(widths[i], text_width(row[i].text)), ' ');
        const bool to_right = table.columns[i].holds == Column::Holds::figures;
        text += (to_right ? padding + paint(row[i]) : paint(row[i]) + padding) + "  ";
      }
      line(text.substr(0, text.find_last_not_of(' ') + 1));
    }
  }

  void failure(const std::vector<const Result*>& group) {
    line("");
    line(paint({failure_kind(*group[0]), Tone::bad}) + "  " + printable_line(group[0]->id));
    for (const std::string& detail : failure_lines(*group[0])) line("  " + detail);
    if (group.size() == 1) return;
    line(fmt::format("  and {} with a similar failure:", counted(std::ssize(group) - 1, "more case")));
    for (size_t i = 1; i < group.size() && i <= kConsoleIds; ++i) line("    " + printable_line(group[i]->id));
    if (group.size() > kConsoleIds + 1) line("    ...");
  }

  void bug(const Bug& bug, bool with_example) {
    const std::vector<std::string> lines = bug_lines(bug, with_example);
    const Tone tone = bug.severity == Severity::error ? Tone::bad : Tone::doubtful;
    line("");
    for (size_t i = 0; i < lines.size(); ++i) line(paint({lines[i], i == 0 ? tone : Tone::plain}));
  }

  void gaps(const std::vector<Gap>& gaps, size_t most) {
    if (!gaps.empty()) line("");
    for (size_t i = 0; i < std::min(gaps.size(), most); ++i) {
      for (size_t j = 0; j < gaps[i].size(); ++j)
        line(paint({gaps[i][j], j == 0 ? Tone::doubtful : Tone::plain}));
    }
    if (gaps.size() > most)
      line(fmt::format("{} more are not shown. --verbose, --html and --json show all.", gaps.size() - most));
  }

  void summary(const Results& results) {
    line("");
    for (const Remark& remark : remarks_of(results)) line(remark.line());
    for (const std::string& checked : describe_checked(results)) line(checked);

    const Decision::Outcome outcome = results.decision.outcome;
    Cell verdict{"FAILED", Tone::bad};
    if (outcome == Decision::Outcome::inconclusive) verdict = {"INCONCLUSIVE", Tone::doubtful};
    if (outcome == Decision::Outcome::passed) verdict = {"PASSED", Tone::good};
    std::string text = paint(verdict) + "  " + describe_totals(results);
    for (const Shortfall& shortfall : results.decision.shortfalls) {
      // These are long, so `publish` prints them as separate messages.
      if (shortfall.kind != Shortfall::Kind::bad_selection) text += "; " + describe_shortfall(shortfall);
    }
    const double seconds = results.context.seconds;
    line(text + (seconds > 0 ? fmt::format(" ({:.1f} s)", seconds) : ""));
  }

 private:
  bool color_;
  std::string out_;
};

}  // namespace

std::string render_console(const Results& results, ConsoleStyle style) {
  ConsoleWriter out(style.color);
  for (const std::string& line : describe_run(results)) out.line(line);

  if (style.every_case || (results.results.size() <= kSmallRun && !results.mutation)) {
    std::vector<const Result*> cases;
    cases.reserve(results.results.size());
    for (const Result& result : results.results) cases.push_back(&result);
    out.table(case_table(cases, results.context));
  } else {
    out.table(op_table(results));
    out.table(case_table(notable_cases(results), results.context));
  }

  for (const Result& result : results.results) {
    // A comparison is about the change of the whole time.
    if (!result.timing || result.timing->nodes.empty() || (result.change && !style.every_case)) continue;
    const size_t most = style.every_case ? SIZE_MAX : kConsoleNodes;
    out.line(fmt::format("\n{}: {}", printable_line(result.id), describe_node_times(*result.timing, most)));
    out.table(node_table(*result.timing, most));
  }

  const auto groups = failure_groups(results);
  const size_t shown = style.every_case ? groups.size() : std::min(groups.size(), kConsoleGroups);
  for (size_t i = 0; i < shown; ++i) out.failure(groups[i]);
  if (shown < groups.size()) {
    out.line(fmt::format("\n{} more groups of failures are not shown. --verbose, --html and --json show all.",
                         groups.size() - shown));
  }

  std::set<const Result*> examples;
  for (const Bug& bug : bugs_of(results)) out.bug(bug, examples.insert(bug.example).second);
  // A failure ends its case early, so gaps mean little until it is fixed.
  if (results.decision.outcome != Decision::Outcome::failed || results.mutation)
    out.gaps(coverage_gaps(results), style.every_case ? SIZE_MAX : kConsoleGaps);
  out.gaps(surviving_mutants(results), SIZE_MAX);
  out.summary(results);
  return out.take();
}

}  // namespace opgate
