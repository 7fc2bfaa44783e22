#pragma once

#include <string_view>

#include "ops/graph/graph.hpp"

namespace opgate {

/// Rewrites a use of an ATen op that stands for several of ours, as `convolution` does, to the one that its
/// attributes and its inputs' ranks mean. Leaves any other as it is. Throws Error where none of ours fits.
void resolve_overload(NodeSpec& spec, const Graph& graph);

/// Whether a name is of such an ATen op, and may turn out to mean `op`.
bool may_mean(std::string_view name, const Op& op);

}  // namespace opgate
