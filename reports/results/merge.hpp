#pragma once

#include <string>
#include <vector>

#include "reports/results/results.hpp"

namespace opgate {

struct StoredResults {
  std::string file;
  Results results;
};

/// Throws Error, naming the file and the cause, if it is cut off, foreign or newer, or holds one id twice.
StoredResults open_results(const std::string& file);

/// Puts stored results together, and gives the runs, oldest first. Shards make one run, and so do files with
/// no case in common; otherwise each file is a run of its own, and all must come from one device.
///
/// Throws Error if a shard is repeated or belongs to another run and, unless `partial`, if one is missing or
/// incomplete.
std::vector<Results> merge_results(std::vector<StoredResults> files, bool partial);

}  // namespace opgate
