#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "ops/graph/op.hpp"

namespace opgate::movement {

/// Where an input lies in an output of its rank or more, and what the other elements hold.
struct Placement {
  /// For each of the output's dims, the coordinate of the input's first element. Empty for zeros.
  std::vector<int64_t> shifts;
  /// The input repeats along every dim, so that nothing is left to fill.
  bool repeats = false;
  /// Only elements whose column less their row lies between these are kept.
  int64_t lowest_diagonal = -kMaxElements;
  int64_t highest_diagonal = kMaxElements;
  AttrValue fill = int64_t{0};
};

/// Gives an op that places its input its inference, reference and kernel. `shape` checks the attributes.
void define_placement(Op& op, const std::function<Shape(Call&)>& shape,
                      const std::function<Placement(const Call&)>& placement);

/// Throws Error if the dtype can't hold the value. As in PyTorch, an integer dtype takes a float's whole
/// part, and an unsigned one wraps a negative number.
void check_fill(const AttrValue& fill, DType dtype);

}  // namespace opgate::movement
