#pragma once

#include <span>
#include <vector>

#include "ops/graph/graph.hpp"
#include "support/error.hpp"

namespace opgate {

/// An op can't bound its results for an inexact input, such as a sum of integers that may have several
/// values.
class NoCarriedBound : public Error {
 public:
  using Error::Error;
};

/// The values that a graph's outputs may have, when its intermediate tensors can't be read. Each node's error
/// bound is carried into the next node. There is one tensor for each input, and one precision for each node.
/// May throw NoCarriedBound.
std::vector<Expected> expect_through(const Graph& graph, std::span<const Tensor> inputs,
                                     std::span<const Precision> precisions);
std::vector<Expected> expect_through(const Graph& graph, std::span<const Argument> inputs,
                                     std::span<const Precision> precisions);

/// The outputs of a composite op's call, from the graph of its steps. The graph's inputs are the call's
/// inputs that are present.
std::vector<Expected> expect_inside(const Graph& steps, const Call& call, std::span<const Argument> arguments,
                                    const Precision& precision);

/// As `expect_through`, but each node is given the rounded results of those before it as if they were exact.
std::vector<Expected> expect_rounded(const Graph& graph, std::span<const Tensor> inputs,
                                     const Precision& precision);

/// For each value, the last node that reads it; for an output of the graph, the number of nodes.
std::vector<size_t> last_uses(const Graph& graph);

}  // namespace opgate
