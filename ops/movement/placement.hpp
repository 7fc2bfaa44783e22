#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "ops/graph/op.hpp"

namespace opgate::movement {

/// Where an input goes in an output of the same or a higher rank, and what the other elements hold.
struct Placement {
  /// For each of the output's dims, the coordinate of the input's first element. Empty means all zeros.
  std::vector<int64_t> shifts;
  /// The input repeats along every dim, so that nothing is left to fill.
  bool repeats = false;
  /// An element is kept only if its column minus its row is between these limits.
  int64_t lowest_diagonal = -kMaxElements;
  int64_t highest_diagonal = kMaxElements;
  AttrValue fill = int64_t{0};
};

/// Sets the inference, reference and kernel of an op that places its input. `shape` also checks the
/// attributes.
void define_placement(Op& op, const std::function<Shape(Call&)>& shape,
                      const std::function<Placement(const Call&)>& placement);

/// Throws Error if the dtype can't hold the value. As in PyTorch, an integer dtype truncates a float, and an
/// unsigned dtype wraps a negative number.
void check_fill(const AttrValue& fill, DType dtype);

}  // namespace opgate::movement
