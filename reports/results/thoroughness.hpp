#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// How well the cases have tested a shader: the code that they reached, and the mutants that they caught.
namespace opgate {

/// A line of a shader that has code.
struct LineCoverage {
  int64_t line = 0;
  int64_t cases = 0;  ///< How many cases ran it.
  /// For each way that a branch on this line can go, how many cases went that way.
  std::vector<int64_t> branches;
};

struct FileCoverage {
  std::string file;
  std::vector<LineCoverage> lines;  ///< In ascending order.
};

/// Adds the counts of `more`, file by file and line by line.
void add_coverage(std::vector<FileCoverage>& coverage, const std::vector<FileCoverage>& more);

/// A small fault that was put into a shader and tried.
struct Mutant {
  std::string file;
  int64_t line = 0;
  int64_t column = 0;
  std::string change;  ///< Such as "`<` changed to `<=`".
  bool caught = false;
  std::string by;   ///< The id of the case that caught it.
  std::string how;  ///< How it was caught or, for a survivor, a known reason why it was not.
};

/// The mutants that have no verdict, and the share of the others that had to be caught.
struct MutationTotals {
  int64_t did_not_compile = 0;
  int64_t same_code = 0;  ///< They compile to the same code as the shader, or as another mutant.
  int64_t not_tried = 0;
  std::optional<double> required_percent;
};

}  // namespace opgate
