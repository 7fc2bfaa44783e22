#pragma once

#include <string_view>

#include "ops/graph/graph.hpp"

namespace opgate {

/// Some ATen ops, such as `convolution`, correspond to several of our ops. This rewrites such a node to the
/// op that its attributes and input ranks select. Other nodes stay unchanged. Throws Error if none of our ops
/// fits.
void resolve_overload(NodeSpec& spec, const Graph& graph);

/// Whether `name` is such an ATen op, and may be resolved to `op`.
bool may_mean(std::string_view name, const Op& op);

}  // namespace opgate
