// Writes one value to every element.
#version 460
#include "ops/plan/glsl/tensor.glsl"

layout(binding = 0) uniform Params {
  Tensor y;
  VALUE(y_dtype) value;
} params;

OUTPUT(1, y)

VALUE(y_dtype) compute(uint index) { return params.value; }

#include "ops/plan/glsl/each_element.glsl"
