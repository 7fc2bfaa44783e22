#pragma once

#include <string>
#include <vector>

#include "reports/results/results.hpp"

namespace opgate {

// The tables that the console and Markdown reports share.

enum class Tone { plain, good, doubtful, bad };

struct Cell {
  std::string text;  ///< One printable line.
  Tone tone = Tone::plain;
};

struct Column {
  enum class Holds { words, figures, users_text };

  std::string title;
  Holds holds = Holds::words;
};

/// Columns that are empty in every row are left out.
struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
};

/// A row for each case: its status and time, and its speed and change where those were measured.
Table case_table(const std::vector<const Result*>& cases, const Context& context);

/// A row for each op, with its count of each status.
Table op_table(const Results& results);

/// The cases that get a row even in a large run: those that were timed, changed or are flaky. Failures come
/// first.
std::vector<const Result*> notable_cases(const Results& results);

}  // namespace opgate
