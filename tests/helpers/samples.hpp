#pragma once

#include <string>

#include "reports/results/results.hpp"

namespace opgate {

/// Markup, a terminal escape, a null, a line break and a byte that is not UTF-8.
std::string awkward_text();

/// A failure with every field set.
Result sample_failure(std::string id);

/// `passes` passing cases over three ops and two dtypes, then one failure, "mm/tail".
Results sample_run(int passes);

/// A race between lines 3 and 4 of sum.comp, with every field set but `allowed`.
Finding sample_race();

/// A run of `check`: one case passes, and three fail with that race. The last has its two places swapped.
Results sample_check();

/// Two timed cases with peaks, compared with a baseline: "copy" is the same, and "gemm" slower.
Results sample_bench();

/// The message of the Error that `action` throws.
template <class Action>
std::string message_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace opgate
