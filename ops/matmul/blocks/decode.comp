// Writes a dense copy of block weights, in f32 or f16. A workgroup decodes one row.
#version 460
#include "ops/plan/glsl/tensor.glsl"

layout(local_size_x = 128) in;

layout(binding = 0) uniform Params {
  Tensor w;
  uint row_step;
  uint rows;
  uint quads;  // In each row.
} params;

INPUT(1, w)
LOCATOR(locate_w, params.w)
#if copy_bits == 32
layout(std430, binding = 2) writeonly buffer Copy { vec4 copy[]; };
vec4 encoded(vec4 weights) { return weights; }
#else
layout(std430, binding = 2) writeonly buffer Copy { uvec2 copy[]; };
uvec2 encoded(vec4 weights) { return uvec2(packHalf2x16(weights.xy), packHalf2x16(weights.zw)); }
#endif

void main() {
  uint row = workgroup_index();
  if (row >= params.w.count * params.rows) return;
  uint first = (locate_w(row / params.rows) + row % params.rows * params.row_step) / 4u;
  for (uint quad = gl_LocalInvocationIndex; quad < params.quads; quad += 128u) {
    copy[row * params.quads + quad] = encoded(load4_w(4u * (first + quad)));
  }
}
