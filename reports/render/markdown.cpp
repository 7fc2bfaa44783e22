#include <fmt/format.h>

#include <algorithm>

#include "reports/render/bugs.hpp"
#include "reports/render/prose.hpp"
#include "reports/render/render.hpp"
#include "reports/render/summary.hpp"
#include "reports/render/tables.hpp"
#include "reports/render/text.hpp"
#include "reports/render/thoroughness.hpp"

namespace opgate {
namespace {

// GitHub allows 65,536 characters in a comment. These limits and the heading add up to less than that.
constexpr size_t kSummaryBytes = 6000;
constexpr size_t kCaseTableBytes = 16000;
constexpr size_t kFailureBytes = 18000;
constexpr size_t kFindingBytes = 14000;
constexpr size_t kOpTableBytes = 8000;
constexpr size_t kMarkdownWidth = 200;
constexpr size_t kMarkdownLines = 40;  ///< The most lines for one failure.

/// Puts a user's text in a code span, so that it can't become a link, a mention or markup.
std::string code_span(std::string_view text, size_t width = kMarkdownWidth) {
  const std::string content = shortened(text, width);
  std::string fence = "`";
  while (content.find(fence) != std::string::npos) fence += '`';
  const char* space = fence.size() > 1 ? " " : "";
  return fence + space + content + space + fence;
}

std::string markdown_cell(const Cell& cell, const Column& column) {
  if (cell.text.empty()) return "";
  std::string text;
  for (const char c : column.holds == Column::Holds::users_text ? code_span(cell.text) : cell.text) {
    // A pipe ends a cell even inside a code span, and renderers disagree on how to escape one after a
    // backslash.
    text += c != '|' ? std::string(1, c) : text.ends_with('\\') ? " \\|" : "\\|";
  }
  return cell.tone == Tone::bad ? "**" + text + "**" : text;
}

/// Joins as many blocks as fit in the budget, then adds a line that counts the rest.
std::string within_budget(const std::vector<std::string>& blocks, size_t budget, std::string_view noun) {
  std::string text;
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (text.size() + blocks[i].size() > budget) {
      return text +
             fmt::format("\n_{} not shown._\n", counted(static_cast<int64_t>(blocks.size() - i), noun));
    }
    text += blocks[i];
  }
  return text;
}

std::string markdown_table(const Table& table, size_t budget) {
  if (table.rows.empty()) return "";
  std::string titles = "\n|";
  std::string rule = "\n|";
  for (const Column& column : table.columns) {
    titles += " " + column.title + " |";
    rule += column.holds == Column::Holds::figures ? " ---: |" : " --- |";
  }
  std::vector<std::string> rows;
  for (const auto& cells : table.rows) {
    std::string& row = rows.emplace_back("|");
    for (size_t i = 0; i < cells.size(); ++i) row += " " + markdown_cell(cells[i], table.columns[i]) + " |";
    row += '\n';
  }
  return titles + rule + '\n' + within_budget(rows, budget, "more row");
}

/// The block is indented, not fenced, because a user's text could close a fence.
std::string code_block(const std::vector<std::string>& lines) {
  std::string text = "\n\n";
  for (size_t i = 0; i < std::min(lines.size(), kMarkdownLines); ++i) {
    text += "    " + shortened(lines[i], 2 * kMarkdownWidth) + '\n';
  }
  return text;
}

std::string markdown_failure(const std::vector<const Result*>& group) {
  const Result& first = *group[0];
  std::string text = fmt::format("\n**{}** {}", failure_kind(first), code_span(printable_line(first.id)));
  if (group.size() > 1)
    text += fmt::format(", and {} with a similar failure", counted(std::ssize(group) - 1, "more case"));
  return text + code_block(failure_lines(first));
}

std::string markdown_bug(const Bug& bug) {
  return fmt::format("\n**{}** {}, in {}", to_string(bug.severity), to_string(bug.finding->kind),
                     counted(std::ssize(bug.cases), "case")) +
         code_block(bug_lines(bug));
}

std::string markdown_summary(const Results& results) {
  std::vector<std::string> items;
  const auto add = [&](const std::string& line) {
    items.push_back("- " + code_span(line, 2 * kMarkdownWidth) + '\n');
  };
  for (const Shortfall& shortfall : results.decision.shortfalls) add(describe_shortfall(shortfall));
  for (const std::string& line : describe_run(results)) add(line);
  for (const Remark& remark : remarks_of(results)) add(remark.line());
  for (const std::string& line : describe_checked(results)) add(line);

  const Decision::Outcome outcome = results.decision.outcome;
  const char* mark = outcome == Decision::Outcome::passed   ? "✅"
                     : outcome == Decision::Outcome::failed ? "❌"
                                                            : "⚠️";
  return fmt::format("## opgate: {} {}\n\n{}\n\n", mark, to_string(outcome), describe_totals(results)) +
         within_budget(items, kSummaryBytes, "more line");
}

}  // namespace

std::string render_markdown(const Results& results) {
  std::string text = markdown_summary(results);
  text += markdown_table(case_table(notable_cases(results), results.context), kCaseTableBytes);

  std::vector<std::string> bugs;
  for (const Bug& bug : bugs_of(results)) bugs.push_back(markdown_bug(bug));
  if (!bugs.empty()) text += "\n### Findings\n" + within_budget(bugs, kFindingBytes, "more finding");

  std::vector<std::string> failures;
  for (const auto& group : failure_groups(results)) failures.push_back(markdown_failure(group));
  if (!failures.empty()) text += "\n### Failures\n" + within_budget(failures, kFailureBytes, "more failure");

  // Mutants are made only if no case fails, so they can use the space of the failures.
  std::vector<std::string> survivors;
  for (const Gap& gap : surviving_mutants(results)) survivors.push_back(code_block(gap));
  if (!survivors.empty())
    text += "\n### Surviving mutants\n" + within_budget(survivors, kFailureBytes, "more mutant");

  if (!results.results.empty()) {
    text += "\n<details><summary>By op</summary>\n" + markdown_table(op_table(results), kOpTableBytes) +
            "\n</details>\n";
  }
  return text;
}

}  // namespace opgate
