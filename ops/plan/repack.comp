// Copies a view of a tensor to another tensor of its dtype: any strides, and buffers or images on either side.
#version 460
#include "ops/plan/glsl/tensor.glsl"

layout(binding = 0) uniform Params {
  Tensor x;
  Tensor y;
} params;

INPUT(1, x)
OUTPUT(2, y)
LOCATOR(locate_x, params.x)

VALUE(y_dtype) compute(uint index) { return load_x(locate_x(index)); }

#include "ops/plan/glsl/each_element.glsl"
