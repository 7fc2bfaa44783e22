#include "harness/select/shards.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

#include "reports/results/results.hpp"
#include "support/text/tell.hpp"

namespace opgate {
namespace {

/// Each shard gets about this many stretches of tasks, so the shards' costs differ by at most about 1 part in
/// this number.
constexpr size_t kStretchesPerShard = 32;

struct Stretch {
  size_t first = 0;
  size_t count = 0;
  double cost = 0;
};

/// Cuts the tasks into at least `parts` stretches of neighbouring tasks, if there are that many tasks.
std::vector<Stretch> stretches_of(std::span<const double> costs, size_t parts) {
  const double highest_cost = std::accumulate(costs.begin(), costs.end(), 0.0) / static_cast<double>(parts);
  std::vector<Stretch> stretches;
  for (size_t task = 0; task < costs.size(); ++task) {
    if (task == 0 || stretches.back().count >= costs.size() / parts ||
        stretches.back().cost + costs[task] > highest_cost) {
      stretches.push_back({task});
    }
    ++stretches.back().count;
    stretches.back().cost += costs[task];
  }
  return stretches;
}

}  // namespace

std::vector<int64_t> deal_shards(size_t tasks, int64_t shards) {
  std::vector<int64_t> split(tasks);
  for (int64_t task = 0; task < std::ssize(split); ++task) split[task] = task % shards + 1;
  return split;
}

std::vector<int64_t> balance_shards(std::span<const double> costs, int64_t shards) {
  std::vector<Stretch> stretches = stretches_of(costs, shards * kStretchesPerShard);
  std::ranges::stable_sort(stretches, std::greater(), &Stretch::cost);
  std::set<std::pair<double, int64_t>> loads;
  for (int64_t shard = 1; shard <= shards; ++shard) loads.emplace(0, shard);
  std::vector<int64_t> split(costs.size());
  for (const Stretch& stretch : stretches) {
    const auto [load, shard] = loads.extract(loads.begin()).value();
    std::ranges::fill(std::span(split).subspan(stretch.first, stretch.count), shard);
    loads.emplace(load + stretch.cost, shard);
  }
  return split;
}

std::vector<double> stored_costs(const std::string& file, size_t tasks,
                                 const std::function<std::string(size_t)>& id) {
  std::unordered_map<std::string, double> stored;
  for (Result& result : open_results(file).results.results) {
    if (result.seconds > 0) stored.emplace(std::move(result.id), result.seconds);
  }
  std::vector<double> costs(tasks);
  double total = 0;
  int64_t known = 0;
  for (size_t task = 0; task < tasks; ++task) {
    const auto found = stored.find(id(task));
    if (found == stored.end()) continue;
    total += costs[task] = found->second;
    ++known;
  }
  if (known == 0) tell(fmt::format("warning: {} has a time for none of these cases", file));
  std::ranges::replace(costs, 0.0, known > 0 ? total / static_cast<double>(known) : 1.0);
  return costs;
}

}  // namespace opgate
