#pragma once

#include <vector>

#include "reports/results/results.hpp"

namespace opgate {

/// Merges results files. The last item returned is the run to judge; any before it are its history, oldest
/// first.
///
/// Shards are joined into their whole run. Other files must come from one device and backend, and give the
/// latest result of each case on each kernel. So a failure stays until a later run of that case replaces it.
///
/// Throws Error if a shard is repeated or belongs to another run. Unless `partial` is set, it also throws if
/// a shard is missing or incomplete.
std::vector<Results> merge_results(std::vector<StoredResults> files, bool partial);

}  // namespace opgate
