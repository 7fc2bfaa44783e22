#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "reports/results/results.hpp"

namespace opgate {

enum class Severity : uint8_t {
  error,    ///< A case that has the finding fails the run.
  warning,  ///< Every case that has it passes, or was expected to fail.
  note,     ///< The manifest allows it.
};
const char* to_string(Severity severity);

/// One bug in a shader, with all the cases that hit it. It points into the results.
struct Bug {
  Severity severity = Severity::warning;
  const Result* example = nullptr;   ///< The case that reports show for it.
  const Finding* finding = nullptr;  ///< The example's finding.
  std::vector<const Result*> cases;  ///< In the order of the results.
};

/// Findings are one bug if they have the same kind, and either the same first place or the same set of
/// places. Errors come first, then warnings, then notes.
std::vector<Bug> bugs_of(const Results& results);

/// The finding's kind and first place, as text that is equal for equal bugs.
std::string bug_key(const Finding& finding);

/// Whether the case fails the run and has a finding that is not allowed. Reports show such a case under its
/// bug, and not with the other failures.
bool fails_with_finding(const Result& result);

/// "FILE:LINE:COLUMN", without the parts that are unknown.
std::string describe_place(const SourcePlace& place);

/// The bug as a compiler prints an error: `FILE:LINE: error: MESSAGE [KIND]`, the source line, the notes, and
/// then the example case and how to run it again. Control characters are escaped.
/// Without `with_example`, the example case is only named.
std::vector<std::string> bug_lines(const Bug& bug, bool with_example = true);

}  // namespace opgate
