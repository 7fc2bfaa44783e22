#pragma once

#include "ops/graph/op.hpp"
#include "ops/window/geometry.hpp"

namespace opgate::window {

/// The input's length that one output element covers, as a quotient so that it can be rounded just once.
struct Scale {
  double inputs = 1;
  double outputs = 1;

  template <class R>
  R as() const {
    return static_cast<R>(inputs) / static_cast<R>(outputs);
  }
};

/// An upsampling, by PyTorch's rules for its attributes.
struct Resampling {
  Geometry geometry;
  Scale rows;
  Scale columns;
  /// Where in an element its coordinate lies: 0 with `align_corners`, and otherwise a half.
  double centre = 0.5;

  static Resampling of(const Call& call);
};

/// The scale that PyTorch's nearest rule multiplies by in f32.
float nearest_scale(const Scale& scale);

Reference nearest_reference();
Reference bilinear_reference();

}  // namespace opgate::window
