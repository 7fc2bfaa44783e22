#pragma once

#include <string>
#include <vector>

#include "reports/results/results.hpp"

namespace opgate {

// The sentences that sum up a run. Control characters in them are already escaped.

/// "44 cases: 43 pass, 1 fail", then the counts of weak and flaky cases, and of each kind of change.
std::string describe_totals(const Results& results);

/// How many output elements were checked: one line, or one for each kernel if several were named. Then
/// the coverage and the count of mutants, if the run has those.
std::vector<std::string> describe_checked(const Results& results);

std::string describe_shortfall(const Shortfall& shortfall);

/// "weak: " and the reason. The result must be weak.
std::string describe_weakness(const Result& result);

/// Something that a reader should know about cases that did not fail.
struct Remark {
  std::string text;
  std::vector<const Result*> cases;  ///< Empty if it is about the whole run.

  /// The text, and the first few of the cases.
  std::string line() const;
};

/// The weak cases, grouped by the reason.
std::vector<Remark> weak_cases_of(const Results& results);

/// The weak cases, the most common notes of cases, and the notes of the run.
std::vector<Remark> remarks_of(const Results& results);

}  // namespace opgate
