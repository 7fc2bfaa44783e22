#pragma once

#include <vector>

#include "harness/bench/sampler.hpp"
#include "harness/cases/case.hpp"

namespace opgate {

/// Times each node of a graph alone, on the values that the nodes before it produce. Empty for a single op,
/// and if the backend can't run some node alone. The case must have passed.
std::vector<NodeTime> time_nodes(const Case& the_case, Backend& backend, uint64_t seed,
                                 const Sampling& sampling);

}  // namespace opgate
