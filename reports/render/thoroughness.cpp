#include "reports/render/thoroughness.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "reports/render/render.hpp"
#include "reports/render/text.hpp"

namespace opgate {
namespace {

/// The stored sources, by line.
class SourceLines {
 public:
  explicit SourceLines(const Results& results) {
    for (const SourceFile& source : results.sources) {
      std::istringstream text(source.text);
      for (std::string line; std::getline(text, line);)
        lines_[source.file].push_back(line.substr(0, line.find_last_not_of('\r') + 1));
    }
  }

  /// The heading, and the line of the source if that is known.
  Gap gap(const std::string& heading, const std::string& file, int64_t line) const {
    constexpr size_t kWidestLine = 200;
    Gap gap{printable_line(heading)};
    const auto found = lines_.find(file);
    if (found == lines_.end() || line < 1 || line > std::ssize(found->second)) return gap;
    gap.push_back(fmt::format("{:5} | {}", line, shortened(printable(found->second[line - 1]), kWidestLine)));
    return gap;
  }

 private:
  std::map<std::string, std::vector<std::string>> lines_;
};

struct CoverageTotals {
  explicit CoverageTotals(const FileCoverage& file) : lines(std::ssize(file.lines)) {
    for (const LineCoverage& line : file.lines) {
      lines_reached += line.cases > 0 ? 1 : 0;
      branches += std::ssize(line.branches);
      branches_taken += std::ssize(line.branches) - std::ranges::count(line.branches, 0);
    }
  }

  int64_t lines = 0;
  int64_t lines_reached = 0;
  int64_t branches = 0;
  int64_t branches_taken = 0;
};

std::string describe_mutation(const MutationTotals& totals, const std::vector<Mutant>& mutants) {
  const int64_t caught = std::ranges::count(mutants, true, &Mutant::caught);
  std::string line = fmt::format("caught {} of {}", caught, counted(std::ssize(mutants), "mutant"));
  // Rounded down, so that one survivor never shows as 100%.
  if (!mutants.empty())
    line += fmt::format(
        " ({:.1f}%)",
        std::floor(1000.0 * static_cast<double>(caught) / static_cast<double>(mutants.size())) / 10);
  if (totals.same_code > 0) line += fmt::format("; {} more gave the same code", totals.same_code);
  if (totals.did_not_compile > 0) line += fmt::format("; {} did not compile", totals.did_not_compile);
  if (totals.not_tried > 0) line += fmt::format("; {} not tried", totals.not_tried);
  return line;
}

}  // namespace

std::vector<Gap> coverage_gaps(const Results& results) {
  const SourceLines sources(results);
  std::vector<Gap> gaps;
  for (const auto& [file, lines] : results.coverage) {
    for (auto line = lines.begin(); line != lines.end();) {
      const auto reached =
          std::find_if(line, lines.end(), [](const LineCoverage& each) { return each.cases > 0; });
      const auto add = [&, &name = file](const std::string& what) {
        gaps.push_back(sources.gap(fmt::format("{}:{}: note: {}", name, line->line, what), name, line->line));
      };
      if (reached == line) {
        // If the next lines were not reached, their note says the same.
        const bool explained = line + 1 != lines.end() && (line + 1)->cases == 0;
        if (std::ranges::count(line->branches, 0) > 0 && !explained)
          add("no case took one way of this branch");
        ++line;
      } else {
        add(reached == line + 1
                ? "no case reached this line"
                : fmt::format("no case reached lines {} to {}", line->line, (reached - 1)->line));
        line = reached;
      }
    }
  }
  return gaps;
}

std::vector<Gap> surviving_mutants(const Results& results) {
  const SourceLines sources(results);
  std::vector<Gap> gaps;
  for (const Mutant& mutant : results.mutants) {
    if (mutant.caught) continue;
    const std::string reason = mutant.how.empty() ? "" : fmt::format(" ({})", mutant.how);
    gaps.push_back(sources.gap(fmt::format("{}:{}:{}: survived: {}{}", mutant.file, mutant.line,
                                           mutant.column, mutant.change, reason),
                               mutant.file, mutant.line));
  }
  return gaps;
}

std::vector<std::string> describe_thoroughness(const Results& results) {
  std::vector<std::string> lines;
  for (const FileCoverage& file : results.coverage) {
    const CoverageTotals totals(file);
    std::string& line = lines.emplace_back(fmt::format("{}: reached {} of {}", printable_line(file.file),
                                                       totals.lines_reached, counted(totals.lines, "line")));
    if (totals.branches > 0)
      line += fmt::format(" and {} of {} branches", totals.branches_taken, totals.branches);
  }
  if (results.mutation) lines.push_back(describe_mutation(*results.mutation, results.mutants));
  return lines;
}

std::string render_lcov(const Results& results) {
  std::string text = "TN:opgate\n";
  for (const FileCoverage& file : results.coverage) {
    text += fmt::format("SF:{}\n", printable_line(file.file));
    for (const LineCoverage& line : file.lines) {
      for (size_t branch = 0; branch < line.branches.size(); ++branch) {
        text += fmt::format("BRDA:{},0,{},{}\n", line.line, branch,
                            line.cases == 0 ? "-" : std::to_string(line.branches[branch]));
      }
    }
    const CoverageTotals totals(file);
    text += fmt::format("BRF:{}\nBRH:{}\n", totals.branches, totals.branches_taken);
    for (const LineCoverage& line : file.lines) text += fmt::format("DA:{},{}\n", line.line, line.cases);
    text += fmt::format("LF:{}\nLH:{}\nend_of_record\n", totals.lines, totals.lines_reached);
  }
  return text;
}

}  // namespace opgate
