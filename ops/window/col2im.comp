// Adds up the blocks that cover each output element. The frame describes the input at each block's first tap.
#version 460
#include "ops/window/glsl/frame.glsl"

layout(binding = 0) uniform Params {
  FRAME_MEMBERS
  uint tap_stride;
} params;

#include "ops/window/glsl/place.glsl"

#define Partial NUMBER

Partial nothing() { return NUMBER(0); }
Partial merge(Partial a, Partial b) { return a + b; }
NUMBER finish(Place place, Partial sum, uvec2 counts) { return sum; }

Partial take(Place place, uvec3 at, uvec2 tap) {
  return input_at(place.origin + (tap.y * params.frame.columns.kernel + tap.x) * params.tap_stride, at);
}

#include "ops/window/glsl/fold.glsl"
