// Writes start + index * step. An integer wraps.
#version 460
#include "ops/plan/glsl/tensor.glsl"

layout(binding = 0) uniform Params {
  Tensor y;
  VALUE(y_dtype) start;
  VALUE(y_dtype) step;
} params;

OUTPUT(1, y)

VALUE(y_dtype) compute(uint index) { return params.start + VALUE(y_dtype)(index) * params.step; }

#include "ops/plan/glsl/each_element.glsl"
