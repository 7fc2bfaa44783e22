#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace opgate {

using WorkgroupId = std::array<uint32_t, 3>;

/// The number of workgroups in a grid, or the largest int64_t if there are more.
int64_t workgroups_in(const WorkgroupId& grid);

/// The first `count` workgroups, with x fastest, or all if there are fewer.
std::vector<WorkgroupId> first_workgroups(const WorkgroupId& grid, int64_t count);

/// Up to `count` workgroups, in order. It prefers the first and the last, then the other corners of the grid,
/// where the tails are. Others come with their next neighbours, with which they are most likely to race. The
/// same arguments always give the same sample.
std::vector<WorkgroupId> sample_workgroups(const WorkgroupId& grid, int64_t count);

}  // namespace opgate
