#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ops/plan/plan.hpp"

namespace opgate::mutate {

/// A small fault that can be put into a source file. It keeps every line's number.
struct Change {
  SourceEdit edit;
  int64_t line = 0;
  int64_t column = 0;
  std::string description;
  /// The lines of the statement that holds it. It can matter only to a case that runs one of them. Both are
  /// zero for a macro or a constant, which may be used anywhere.
  int64_t first_line = 0;
  int64_t last_line = 0;
};

/// Every change that can be made to a file of GLSL, in the order of the text. docs/mutate.md lists the kinds.
/// Some may not compile.
std::vector<Change> changes_of(const std::string& file, std::string_view text);

}  // namespace opgate::mutate
