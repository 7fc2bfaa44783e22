#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "ops/graph/graph.hpp"

namespace opgate {

/// The node that reads one of a graph's inputs. It decides which values suit the input.
struct Use {
  const Call* call = nullptr;  ///< Null if nothing reads it.
  size_t node = 0;
  size_t operand = 0;
  Domain domain;
  std::shared_ptr<const Graph> inlined;  ///< Owns `call` if the graph has a composite op.

  Role role() const;
};

/// For each input, its first use with a required domain, or else its first use. A use by a composite op is
/// followed to the op inside it. The uses must not outlive the graph.
std::vector<Use> find_uses(const Graph& graph);

}  // namespace opgate
