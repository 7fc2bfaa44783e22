#pragma once

#include <vector>

#include "harness/import/pte/trace.hpp"

namespace opgate::pte {

/// The graph of a method, with the steps at which a case runs it again.
struct ResizableGraph {
  Graph graph;
  std::vector<Resize> steps;
};

/// Finds other shapes that a method accepts. A program says only that an input is dynamic, and gives upper
/// bounds. So this tries smaller sizes, and keeps those at which the method traces to the same nodes.
/// `first` is the whole trace for `inputs`.
ResizableGraph find_resizes(const Method& method, const TraceInputs& inputs, const Draft& first);

}  // namespace opgate::pte
