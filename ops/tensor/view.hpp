#pragma once

#include <cstdint>

#include "ops/tensor/layout.hpp"

namespace opgate {

/// A way to address a tensor, for a reference or a shader. A row-major index in `sizes` maps to the address
/// `offset + dot(coordinates, strides)`. A stride may be zero or negative.
struct View {
  Shape sizes;
  Strides strides;
  int64_t offset = 0;

  /// The tensor's own elements.
  static View of(const TensorDesc& desc) { return {desc.shape, desc.strides(), desc.layout.offset}; }
  /// The tensor, broadcast to a shape.
  static View of(const TensorDesc& desc, const Shape& target) {
    return {target, broadcast_strides(desc.shape, desc.strides(), target), desc.layout.offset};
  }
};

}  // namespace opgate
