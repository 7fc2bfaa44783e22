#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace opgate {

// These functions return each task's shard, counted from 1. The result depends only on the arguments, so
// every machine computes the same split. No shard is empty if there are enough tasks.

/// Assigns the tasks round-robin, so that each shard gets a part of every op, including the slow ops.
std::vector<int64_t> deal_shards(size_t tasks, int64_t shards);

/// Balances the costs, which must be above zero. Neighbouring tasks stay together, because they share
/// pipelines.
std::vector<int64_t> balance_shards(std::span<const double> costs, int64_t shards);

/// The seconds that each task took in a stored run. A task that was not in that run gets the mean. Throws
/// Error if the file holds no results.
std::vector<double> stored_costs(const std::string& file, size_t tasks,
                                 const std::function<std::string(size_t)>& id);

}  // namespace opgate
