// The expert product for weights that are plain floats, with any strides. A workgroup computes ROWS results of
// one token and one expert, and TEAM_SIZE invocations share each of them.
#version 460
#include "ops/matmul/blocks/operands.glsl"

const uint TEAM_SIZE = 32u;
layout(local_size_x = TEAM_SIZE, local_size_y = ROWS) in;

shared Sum partial[ROWS][TEAM_SIZE];

void main() {
  uvec3 tile = own_tile(1u, ROWS);
  if (tile.z >= params.y.count) return;
  uvec2 own = gl_LocalInvocationID.xy;
  uint x = x_row(tile.z, 0u);
  uint w = w_row(w_start(tile.z), tile.y + own.y);
  Sum sum = Sum(0);
  for (uint k = own.x; k < params.k; k += TEAM_SIZE) {
    sum += Sum(load_x(x + k * params.x_steps.y)) * Sum(load_w(w + k * params.w_steps.y));
  }
  partial[own.y][own.x] = sum;
  barrier();
  if (own.x != 0u) return;
  [[unroll]] for (uint i = 1u; i < TEAM_SIZE; ++i) sum += partial[own.y][i];
  put(sum, uvec2(0u, locate_y(tile.z)), 0u, tile.y + own.y);
}
