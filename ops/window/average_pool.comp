// Divides the sum of each window by a divisor.
#version 460
#include "ops/window/glsl/frame.glsl"
#include "ops/plan/glsl/math.glsl"

layout(binding = 0) uniform Params {
  FRAME_MEMBERS
  uint counts_padding;
  int divisor;  // Zero means the window's size.
} params;

#include "ops/window/glsl/place.glsl"

#define Partial NUMBER

Partial nothing() { return NUMBER(0); }
Partial take(Place place, uvec3 at, uvec2 tap) { return input_at(place.origin, at); }
Partial merge(Partial a, Partial b) { return a + b; }

// With ceil_mode a window may extend past the trailing padding. That part is never counted.
uint padded_count(Axis axis, uint at) { return min(axis.kernel, axis.inputs + 2u * axis.padding - at * axis.stride); }

NUMBER finish(Place place, Partial sum, uvec2 counts) {
  if (params.counts_padding != 0u) {
    counts = uvec2(padded_count(params.frame.columns, place.column), padded_count(params.frame.rows, place.row));
  }
#ifdef VOLUME
  counts.y *= params.counts_padding != 0u ? padded_count(params.frame.layers, place.layer) : place.layer_span.z;
#endif
  NUMBER divisor = params.divisor != 0 ? NUMBER(params.divisor) : NUMBER(counts.x) * NUMBER(counts.y);
#if x_float
  return strict_div(sum, divisor);
#else
  NUMBER size = NUMBER(uint64_t(abs(sum)) / uint64_t(abs(divisor)));
  return sum < 0 != divisor < 0 ? -size : size;
#endif
}

#include "ops/window/glsl/fold.glsl"
