// Copies each window of each plane into a column.
#version 460
#include "ops/plan/glsl/tensor.glsl"

layout(binding = 0) uniform Params {
  Tensor x;
  Tensor y;
  // Each has its value for the columns, and then for the rows.
  uvec2 inputs;
  uvec2 outputs;
  uvec2 kernel;
  uvec2 stride;
  uvec2 padding;
  uvec2 dilation;
} params;

INPUT(1, x)
OUTPUT(2, y)
LOCATOR(locate_x, params.x)

VALUE(y_dtype) compute(uint index) {
  uint line = index / params.outputs.x;
  uint tap = line / params.outputs.y;
  uint tap_row = tap / params.kernel.x;
  uint plane = tap_row / params.kernel.y;
  uvec2 window = uvec2(index, line) % params.outputs;
  // A coordinate before the input wraps around, and so is past its end.
  uvec2 at = window * params.stride + uvec2(tap, tap_row) % params.kernel * params.dilation - params.padding;
  if (any(greaterThanEqual(at, params.inputs))) return VALUE(y_dtype)(0);
  return load_x(locate_x((plane * params.inputs.y + at.y) * params.inputs.x + at.x));
}

#include "ops/plan/glsl/each_element.glsl"
