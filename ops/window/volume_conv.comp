// A convolution in three dims, forward or transposed, as the sum over each output element's window.
#version 460
#include "ops/window/glsl/frame.glsl"

layout(binding = 0) uniform Params {
  FRAME_MEMBERS
  Tensor bias;
  uvec4 tap_strides;  // Of the weight: column, row, layer and channel.
  uint filter_stride;
  uint group_stride;
  uint weight_offset;
  uint has_bias;
} params;

#include "ops/window/glsl/place.glsl"

INPUT(3, weight)
INPUT(4, bias)
LOCATOR(locate_bias, params.bias)

#define Partial NUMBER

Partial nothing() { return NUMBER(0); }
Partial merge(Partial a, Partial b) { return a + b; }

Partial take(Place place, uvec3 at, uvec2 tap) {
  uvec4 moves = uvec4(tap, place.tap_layer.y, at.z) * params.tap_strides;
  uint first = params.weight_offset + place.group * params.group_stride + place.member * params.filter_stride;
  return input_at(place.origin, at) * load_weight(first + moves.x + moves.y + moves.z + moves.w);
}

NUMBER finish(Place place, Partial sum, uvec2 counts) {
  if (params.has_bias == 0u) return sum;
  return sum + load_bias(locate_bias(place.group * params.frame.filters + place.member));
}

#include "ops/window/glsl/fold.glsl"
