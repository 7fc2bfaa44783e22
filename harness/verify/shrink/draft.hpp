#pragma once

#include <functional>
#include <vector>

#include "harness/cases/case.hpp"

namespace opgate::shrinking {

/// An editable copy of a case. The ids in `nodes` and `outputs` refer to the original case's graph.
struct Draft {
  explicit Draft(const Case& from);

  /// Infers everything again, and cuts given data to the new shapes. Throws Error if the edits don't fit
  /// together.
  Case build() const;

  Case base;  ///< Everything except the graph is edited here.
  std::vector<TensorDesc> inputs;
  std::vector<NodeSpec> nodes;
  std::vector<ValueId> outputs;
  /// Where a dim has shrunk, keep the end of the data and not its start.
  bool keeps_end = false;
};

/// One step towards a smaller case.
using Edit = std::function<void(Draft&)>;

// Each lists the edits worth trying on a case, the largest reduction first.
std::vector<Edit> structure_edits(const Case& the_case);
std::vector<Edit> shape_edits(const Case& the_case);
std::vector<Edit> value_edits(const Case& the_case);

}  // namespace opgate::shrinking
