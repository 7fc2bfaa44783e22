// Each invocation keeps ROWS by COLUMNS sums in registers, and uses no shared memory. This suits a software
// driver: barriers are slow there, and the elements of `a`, which all the lanes share, are cheap to load.
#version 460
#include "ops/matmul/product.glsl"

layout(local_size_x = LANES) in;

void main() {
  uvec3 corner = tile_of_workgroup(uvec2(ROWS, LANES * COLUMNS));
  if (corner.z >= params.y.count) return;
  uint first_column = corner.y + gl_LocalInvocationID.x;
  uint a = locate_a(corner.z);
  uint b = locate_b(corner.z);

  Sum sums[ROWS][COLUMNS];
  [[unroll]] for (uint r = 0u; r < ROWS; ++r) {
    [[unroll]] for (uint c = 0u; c < COLUMNS; ++c) sums[r][c] = Sum(0);
  }
  // Rows and columns past the end repeat the last one, and are not stored.
  uint rows[ROWS];
  uint columns[COLUMNS];
  [[unroll]] for (uint r = 0u; r < ROWS; ++r) rows[r] = a + min(corner.x + r, params.m - 1u) * params.a_steps.x;
  [[unroll]] for (uint c = 0u; c < COLUMNS; ++c) {
    columns[c] = b + min(first_column + c * LANES, params.n - 1u) * params.b_steps.x;
  }
  uvec2 steps = uvec2(params.a_steps.y, params.b_steps.y);
  uint terms = params.k;
  for (uint k = 0u; k < terms; ++k) {
    Sum right[COLUMNS];
    [[unroll]] for (uint c = 0u; c < COLUMNS; ++c) right[c] = Sum(load_b(columns[c] + k * steps.y));
    [[unroll]] for (uint r = 0u; r < ROWS; ++r) {
      Sum left = Sum(load_a(rows[r] + k * steps.x));
      [[unroll]] for (uint c = 0u; c < COLUMNS; ++c) sums[r][c] += left * right[c];
    }
  }

  // One copy of `put` compiles much sooner than one for each sum.
  Sum results[ROWS * COLUMNS];
  [[unroll]] for (uint i = 0u; i < ROWS * COLUMNS; ++i) results[i] = sums[i / COLUMNS][i % COLUMNS];
  uvec2 starts = uvec2(locate_c(corner.z), locate_y(corner.z));
  [[dont_unroll]] for (uint i = 0u; i < ROWS * COLUMNS; ++i) {
    put(results[i], starts, corner.x + i / COLUMNS, first_column + i % COLUMNS * LANES);
  }
}
