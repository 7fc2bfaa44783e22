#pragma once

#include "ops/graph/op.hpp"
#include "ops/window/geometry.hpp"

namespace opgate::window {

/// The length of input that one output element covers. It is kept as a fraction, so that it is rounded only
/// once.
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
  /// The position of an element's coordinate within the element: 0 with `align_corners`, and otherwise 0.5.
  double centre = 0.5;

  static Resampling of(const Call& call);
  /// PyTorch's bilinear upsampling on the CPU copies an axis that keeps its size, whatever scale is given.
  Resampling copying_kept_axes() const;
};

/// The scale that PyTorch's nearest rule multiplies by in f32.
float nearest_scale(const Scale& scale);

Reference nearest_reference();
Reference bilinear_reference();

}  // namespace opgate::window
