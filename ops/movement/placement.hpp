#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "ops/graph/op.hpp"

namespace opgate::movement {

/// What an output holds outside its input. place.comp has the same numbers.
enum class Outside : uint8_t {
  fill,
  repeat,     ///< The input, again and again.
  reflect,    ///< The input, mirrored at its first and its last element.
  replicate,  ///< The nearest element of the input.
};

/// Where an input goes in an output of the same or a higher rank, and what the other elements hold.
struct Placement {
  /// For each of the output's dims, the coordinate of the input's first element. Empty means all zeros.
  std::vector<int64_t> shifts;
  Outside outside = Outside::fill;
  /// An element is kept only if its column minus its row is between these limits.
  int64_t lowest_diagonal = -kMaxElements;
  int64_t highest_diagonal = kMaxElements;
  AttrValue fill = int64_t{0};
};

/// Sets the inference, reference and kernel of an op that places its input. `shape` also checks the
/// attributes.
void define_placement(Op& op, const std::function<Shape(Call&)>& shape,
                      const std::function<Placement(const Call&)>& placement);

}  // namespace opgate::movement
