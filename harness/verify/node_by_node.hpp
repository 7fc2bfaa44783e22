#pragma once

#include "harness/verify/result_builder.hpp"

namespace opgate {

/// Runs each node of the attempt's graph alone, with the kernel variant that was chosen for the whole graph.
/// Each node is judged on the inputs that the device computed for it, so errors do not add up. `planned` is
/// the result of running the whole graph at once, and its outputs must have the same bits.
void judge_node_by_node(const Attempt& attempt, const Observation& planned, ResultBuilder& builder);

}  // namespace opgate
