// Writes a dense, rounded copy of the activations. With INTEGER_DOT, each 32 of them become three runs of 16
// bytes: two of codes, and one with the scale and the scaled sums of the two halves. Otherwise each 8 become one
// run of f16. With EXCHANGED, the middle two of every four change places: see `half_weights` in coopmat.comp.
#version 460
#include "ops/plan/glsl/tensor.glsl"

layout(local_size_x = 128) in;

layout(binding = 0) uniform Params {
  Tensor x;
  uvec2 x_steps;
  uint tokens;
  uint pieces;  // In each row. An invocation rounds one piece.
} params;

INPUT(1, x)
LOCATOR(locate_x, params.x)
layout(std430, binding = 2) writeonly buffer Copy { uvec4 copy[]; };

#include "ops/matmul/blocks/activations.glsl"

void main() {
  uint index = workgroup_index() * 128u + gl_LocalInvocationIndex;
  uint token = index / params.pieces;
  if (token >= params.x.count * params.tokens) return;
  uint row = locate_x(token / params.tokens) + token % params.tokens * params.x_steps.x;
  uint piece = index % params.pieces;
#ifdef INTEGER_DOT
  vec4 quads[8];
  [[unroll]] for (uint quad = 0u; quad < 8u; ++quad) quads[quad] = x_quad(row, piece * 8u + quad);
  Rounded x = round_chunk(quads);
  copy[3u * index] = uvec4(x.codes[0], x.codes[1], x.codes[2], x.codes[3]);
  copy[3u * index + 1u] = uvec4(x.codes[4], x.codes[5], x.codes[6], x.codes[7]);
  copy[3u * index + 2u] = floatBitsToUint(x.scale * vec4(1.0, x.sums, x.sums.x + x.sums.y));
#else
  vec4 low = x_quad(row, 2u * piece);
  vec4 high = x_quad(row, 2u * piece + 1u);
  if (EXCHANGED == 1) {
    low = low.xzyw;
    high = high.xzyw;
  }
  copy[index] = uvec4(packHalf2x16(low.xy), packHalf2x16(low.zw), packHalf2x16(high.xy), packHalf2x16(high.zw));
#endif
}
