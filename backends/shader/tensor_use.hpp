#pragma once

#include "backends/backend.hpp"

namespace opgate::vulkan {

/// What must be known of a tensor, besides its desc, before it is made.
struct TensorUse {
  Guards guards;
  bool as_2d = false;  ///< How shaders declare its image.
  bool as_3d = false;
  bool exact = false;  ///< A shader can tell its image's size, so the image may be no larger than the tensor.

  bool flat() const { return as_2d && !as_3d; }
  bool operator==(const TensorUse& other) const {
    return guards.before == other.guards.before && guards.after == other.guards.after &&
           as_2d == other.as_2d && as_3d == other.as_3d && exact == other.exact;
  }
};

}  // namespace opgate::vulkan
