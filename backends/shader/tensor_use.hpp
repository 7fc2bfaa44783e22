#pragma once

#include "backends/backend.hpp"

namespace opgate::shader {

/// How a tensor is used. A backend needs this, and the TensorDesc, to create it.
struct TensorUse {
  Guards guards;
  bool as_2d = false;  ///< How shaders declare its image.
  bool as_3d = false;
  bool exact =
      false;  ///< A shader depends on the image's size, so the image must not be larger than the tensor.

  bool flat() const { return as_2d && !as_3d; }
  bool operator==(const TensorUse& other) const {
    return guards.before == other.guards.before && guards.after == other.guards.after &&
           as_2d == other.as_2d && as_3d == other.as_3d && exact == other.exact;
  }
};

}  // namespace opgate::shader
