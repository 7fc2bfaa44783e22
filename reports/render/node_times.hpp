#pragma once

#include <cstddef>
#include <string>

#include "reports/render/tables.hpp"

namespace opgate {

/// A row for each node of a timed graph, in the graph's order. If there are more than `most` nodes, only the
/// `most` slowest have a row.
Table node_table(const Measurement& timing, size_t most);

/// One line that goes above that table: the sum of the nodes' times, and the ops that take most of it.
std::string describe_node_times(const Measurement& timing, size_t most);

}  // namespace opgate
