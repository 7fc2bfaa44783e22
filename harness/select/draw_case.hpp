#pragma once

#include <string>

#include "harness/cases/case.hpp"

namespace opgate {

struct CaseStyle {
  /// Draw one node with contiguous operands of one dtype. Many users' kernels take nothing else.
  bool plain = false;
  bool chains = true;  ///< The op may be followed by a cast and a second op.
};

/// Draws a valid case of the op: shapes, attributes, dtypes, layouts and fills. It prefers edge cases.
Case draw_case(const Op& op, std::string id, Random& random, const CaseStyle& style);

/// Draws a layout that suits the type. `written` is true for an output.
Layout draw_layout(Random& random, const TensorType& type, bool written);

/// Whether an input must be drawn as if it were written. A stride of zero repeats values, and an op may need
/// its indices to differ.
bool needs_own_addresses(const Op& op, size_t input);

Fill draw_fill(Random& random);

/// The fill of one input in a case that uses `fill`: that one if it suits the input, or else the default.
Fill fill_for(const Fill& fill, Role role, DType dtype);

}  // namespace opgate
