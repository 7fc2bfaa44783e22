#include "reports/results/thoroughness.hpp"

#include <algorithm>

namespace opgate {

void add_coverage(std::vector<FileCoverage>& coverage, const std::vector<FileCoverage>& more) {
  for (const FileCoverage& added : more) {
    auto file = std::ranges::find(coverage, added.file, &FileCoverage::file);
    if (file == coverage.end()) file = coverage.insert(file, {added.file});
    for (const LineCoverage& line : added.lines) {
      auto sum = std::ranges::lower_bound(file->lines, line.line, {}, &LineCoverage::line);
      if (sum == file->lines.end() || sum->line != line.line) sum = file->lines.insert(sum, {line.line});
      sum->cases += line.cases;
      sum->branches.resize(std::max(sum->branches.size(), line.branches.size()));
      for (size_t branch = 0; branch < line.branches.size(); ++branch)
        sum->branches[branch] += line.branches[branch];
    }
  }
}

}  // namespace opgate
