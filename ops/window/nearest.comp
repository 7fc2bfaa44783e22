// Upsampling to the nearest input element before each output element, by PyTorch's rule.
#version 460
#include "ops/window/glsl/frame.glsl"

layout(binding = 0) uniform Params {
  FRAME_MEMBERS
  float row_scale;
  float column_scale;
} params;

#include "ops/window/glsl/place.glsl"

uint source_of(Axis axis, uint at, float scale) {
  if (axis.outputs == axis.inputs) return at;
  if (axis.outputs == 2u * axis.inputs) return at / 2u;
  return min(uint(min(float(at) * scale, 2147483648.0)), axis.inputs - 1u);
}

NUMBER compute(uint index) {
  Place place = place_of(index);
  return input_at(place.origin, uvec3(source_of(params.frame.columns, place.column, params.column_scale),
                                      source_of(params.frame.rows, place.row, params.row_scale), 0u));
}

#include "ops/plan/glsl/each_element.glsl"
