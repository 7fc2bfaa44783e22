// Every rule for exit status 0, for every command.
#pragma once

#include "reports/results/results.hpp"

namespace opgate {

inline constexpr int kExitPassed = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadInput = 2;
inline constexpr int kExitNoDevice = 3;

/// A run passes only if it is complete, no case fails it, and every kernel that was named has been held to
/// something that could have failed. If no kernel was named, that last rule applies to the run as a whole.
Decision decision_for(const Results& results);

/// Stores the decision in the results, and marks the cases that fail the run. Reports need both.
void decide(Results& results);

/// The exit status for a decision: only a run that failed has one that is not 0.
int exit_status_for(const Decision& decision);

/// Whether the exit status for these results is 0.
inline bool gate_passes(const Results& results) {
  return exit_status_for(decision_for(results)) == kExitPassed;
}

}  // namespace opgate
