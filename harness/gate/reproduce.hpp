#pragma once

#include <functional>
#include <span>
#include <string>

#include "harness/worker/pool.hpp"

namespace opgate {

/// The default time for shrinking, for all the failures of a run together.
inline constexpr int64_t kShrinkSeconds = 10;

/// A failed result, and a function that rebuilds its job.
struct Failing {
  Result* result = nullptr;
  std::function<Job()> job;
};

/// Whether the result needs a reproducer. An `xpass` needs none: it fails the gate, but its case passed.
bool is_reproducible(const Result& result);

/// Writes a case file for each failure, and puts its path in the result. The first few failures with each
/// cause are shrunk until the time runs out; the rest keep their id, seed and fills.
void write_reproducers(std::span<const Failing> failures, Pool& pool, const std::string& out,
                       int64_t shrink_seconds);

/// A file name that is unique to a case's id and to what it failed on: the job's kernel and seed, the backend
/// and the device. It is valid whatever characters the id has.
std::string reproducer_name(const std::string& id, const Job& job, const BackendOptions& backend);

}  // namespace opgate
