#pragma once

#include <optional>
#include <vector>

#include "harness/manifest/manifest.hpp"
#include "ops/graph/graph.hpp"

namespace opgate::manifest {

/// Reads a manifest's `nodes`. Throws Error.
std::vector<NodePattern> read_node_patterns(const JsonReader& reader);

/// If the graph is this chain of ops, so wired and with these attributes, the same inputs and outputs around
/// one node, whose operands are in the pattern's order and which holds every node's attributes
/// (`fused_attr`).
std::optional<Graph> fuse(const std::vector<NodePattern>& pattern, const Graph& graph);

}  // namespace opgate::manifest
