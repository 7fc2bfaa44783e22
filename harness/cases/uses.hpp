#pragma once

#include <cstddef>
#include <vector>

#include "ops/graph/graph.hpp"

namespace opgate::cases {

/// The node that reads one of a graph's inputs. It decides which values suit the input.
struct Use {
  const Call* call = nullptr;  ///< Null if nothing reads it.
  size_t node = 0;
  size_t operand = 0;
  Domain domain;

  Role role() const;
};

/// For each input, its first use with a required domain, or else its first. The results hold pointers into
/// the graph.
std::vector<Use> find_uses(const Graph& graph);

}  // namespace opgate::cases
