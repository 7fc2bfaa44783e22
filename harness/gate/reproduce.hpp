#pragma once

#include <functional>
#include <span>
#include <string>

#include "harness/worker/pool.hpp"

namespace opgate {

/// The default time for shrinking, for all the failures of a run together.
inline constexpr int64_t kShrinkSeconds = 10;

/// A failure, and the way to make the job that gave it.
struct Failing {
  Result* result = nullptr;
  std::function<Job()> job;
};

/// Whether a result has a case to reproduce: an `xpass` fails the gate, but its case does not fail.
bool is_reproducible(const Result& result);

/// Writes a case file for each failure, and puts its path in the result. The first few of each cause are
/// shrunk, as far as the time allows; the rest keep their id, seed and fills.
void write_reproducers(std::span<const Failing> failures, Pool& pool, const std::string& out,
                       int64_t shrink_seconds);

/// A file name that stands for a case's id, whatever that holds, and for no other id.
std::string reproducer_name(const std::string& id);

}  // namespace opgate
