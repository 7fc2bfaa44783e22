#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace opgate {

/// A reason why a run does not pass, other than the failure of a case.
struct Shortfall {
  enum class Kind : uint8_t {
    incomplete,           ///< Some selected cases have no result.
    bad_selection,        ///< `subject` is one of Context::complaints.
    no_case_ran,          ///< There was no case, or all were unsupported.
    no_dispatch_checked,  ///< All the dispatches of a program were skipped or unsupported, or it made none.
    only_empty,           ///< No case that ran had an output element.
    only_weak,            ///< Every case that had output elements was weak.
    nothing_passed,       ///< In a comparison, every case that ran failed.
    nothing_compared,     ///< No case ran on both sides of a comparison.
    nothing_timed,        ///< No case has a time on both sides of a comparison of benchmarks.
    undecided_changes,    ///< Some changes are inconclusive.
    baseline_incomplete,  ///< The baseline's run stopped early.
    no_mutant_tried,
    too_few_caught,      ///< Of the mutants, against MutationTotals::required_percent.
    needs_other_shards,  ///< The other shards may check what this one did not.
  };

  Kind kind = Kind::incomplete;
  std::string subject;  ///< The name of the kernel that it concerns; empty if it concerns the whole run.

  bool operator==(const Shortfall&) const = default;
};

/// Whether a run passes. Only harness/gate makes this decision; the reports display it.
struct Decision {
  enum class Outcome : uint8_t {
    failed,
    inconclusive,  ///< Nothing failed, but too little was shown to call it a pass. The exit status is 0.
    passed,
  };

  Outcome outcome = Outcome::failed;
  std::vector<Shortfall> shortfalls;
};

/// "failed", "inconclusive" or "passed".
const std::string& to_string(Decision::Outcome outcome);

}  // namespace opgate
