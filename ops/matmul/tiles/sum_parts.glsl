// Adds up the partial sums that several workgroups wrote for each element, and finishes the output. They are bound
// as a. An invocation handles four neighbouring columns, and `of_batch` and `of_band` count such quads in a
// matrix and in a row.
#define PUT_ROWS 1u
#include "ops/matmul/tiles/output.glsl"

layout(local_size_x = 128) in;

void main() {
  const uint UNROLL = 4u;
  uint quad = workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  uint quads = params.tiles.batches.x * params.tiles.of_batch.x;
  if (quad >= quads) return;

  vec4 sum = vec4(0.0);
  for (uint first = 0u; first < params.tiles.parts; first += UNROLL) {
    vec4 parts[UNROLL];
    [[unroll]] for (uint i = 0u; i < UNROLL; ++i) parts[i] = run_of_a(min(first + i, params.tiles.parts - 1u) * quads + quad);
    [[unroll]] for (uint i = 0u; i < UNROLL; ++i) sum += first + i < params.tiles.parts ? parts[i] : vec4(0.0);
  }

  uint batch = quad;
  uint row = take_digit(batch, params.tiles.of_batch);
  uint column = 4u * take_digit(row, params.tiles.of_band);
  open_batch(batch);
  Line rows[1] = {row_line(batch, row)};
  if (in_quads()) {
    put_quads(vec4[1](sum), rows, column);
  } else {
    put_singly(vec4[1](sum), rows, column, 1u);
  }
}
