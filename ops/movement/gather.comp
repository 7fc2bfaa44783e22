// Reads a tensor along one dim at the indices that another holds.
#version 460
#include "ops/plan/glsl/tensor.glsl"

layout(binding = 0) uniform Params {
  Tensor x;  // The input, viewed in the output's shape, at index 0 of the indexed dim.
  Tensor indices;
  Tensor y;
  uint size;  // The size of the indexed dim.
  uint stride;
} params;

INPUT(1, x)
INPUT(2, indices)
OUTPUT(3, y)
LOCATOR(locate_x, params.x)
LOCATOR(locate_indices, params.indices)

VALUE(y_dtype) compute(uint index) {
  // An index out of range is an error that the reference reports. This shader only has to avoid reading out
  // of bounds.
  uint along = min(uint(load_indices(locate_indices(index))), params.size - 1u);
  return load_x(locate_x(index) + along * params.stride);
}

#include "ops/plan/glsl/each_element.glsl"
