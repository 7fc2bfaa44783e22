#include "harness/check/program/sample.hpp"

#include <algorithm>
#include <limits>
#include <random>
#include <set>

namespace opgate {

int64_t workgroups_in(const WorkgroupId& grid) {
  constexpr uint64_t kMost = std::numeric_limits<int64_t>::max();
  const uint64_t plane = uint64_t{grid[0]} * grid[1];
  return static_cast<int64_t>(grid[2] != 0 && plane > kMost / grid[2] ? kMost : plane * grid[2]);
}

std::vector<WorkgroupId> first_workgroups(const WorkgroupId& grid, int64_t count) {
  std::vector<WorkgroupId> ids;
  for (int64_t i = 0; i < std::min(count, workgroups_in(grid)); ++i) {
    ids.push_back({static_cast<uint32_t>(i % grid[0]), static_cast<uint32_t>(i / grid[0] % grid[1]),
                   static_cast<uint32_t>(i / grid[0] / grid[1])});
  }
  return ids;
}

std::vector<WorkgroupId> sample_workgroups(const WorkgroupId& grid, int64_t count) {
  if (workgroups_in(grid) <= count) return first_workgroups(grid, count);
  const auto runs_earlier = [](const WorkgroupId& a, const WorkgroupId& b) {
    return std::lexicographical_compare(a.rbegin(), a.rend(), b.rbegin(), b.rend());
  };
  std::set<WorkgroupId, decltype(runs_earlier)> chosen;
  const auto add = [&](const WorkgroupId& id) {
    if (std::ssize(chosen) < count) chosen.insert(id);
  };
  const auto add_with_neighbours = [&](const WorkgroupId& id) {
    add(id);
    for (size_t axis = 0; axis < id.size(); ++axis) {
      WorkgroupId next = id;
      if (++next[axis] < grid[axis]) add(next);
    }
  };
  for (const uint32_t corner : {0, 7, 1, 2, 4, 3, 5, 6}) {
    const auto end = [&](uint32_t axis) { return (corner >> axis & 1) * (grid[axis] - 1); };
    add({end(0), end(1), end(2)});
  }
  add_with_neighbours({});
  std::mt19937_64 random;
  const auto any = [&](size_t axis) { return static_cast<uint32_t>(random() % grid[axis]); };
  while (std::ssize(chosen) < count) add_with_neighbours({any(0), any(1), any(2)});
  return {chosen.begin(), chosen.end()};
}

}  // namespace opgate
