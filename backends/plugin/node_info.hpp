#pragma once

#include <span>

#include "backends/backend.hpp"
#include "backends/include/opgate/plugin.h"

namespace opgate::plugin {

/// What a plugin says about a node, in our types. Throws Error if it names something that the node lacks,
/// because a promise that is misspelt would blame the plugin's results.
NodeInfo read_node_info(const OpgateNodeInfo& given, const Graph& graph, size_t node);

/// For a composite op that runs as these steps: every freedom that one of them takes. Throws Unsupported if a
/// step works in place.
NodeInfo merged_steps(std::span<const NodeInfo> steps);

}  // namespace opgate::plugin
