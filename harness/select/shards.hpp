#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace opgate {

// A split gives each task's shard, from 1. It depends on its arguments alone, so that every machine finds the
// same one, and it leaves no shard empty while there are tasks enough.

/// Deals the tasks in turn, so that each shard gets its part of every op, the costly ones too.
std::vector<int64_t> deal_shards(size_t tasks, int64_t shards);

/// Evens out the costs, which must be above zero. Neighbours stay together, since they share pipelines.
std::vector<int64_t> balance_shards(std::span<const double> costs, int64_t shards);

/// The seconds that each task took in a stored run, or the mean of those for one that was not in it.
/// Throws Error if the file holds no results.
std::vector<double> stored_costs(const std::string& file, size_t tasks,
                                 const std::function<std::string(size_t)>& id);

}  // namespace opgate
