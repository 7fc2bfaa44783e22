// sum and mean of a contiguous row.
#version 460
#define EXTRA_PARAMS uint average;
#include "ops/rows/glsl/dense.glsl"

void main() {
  if (!load_row(0.0)) return;
  float sum = held_sum(0u);
  if (gl_LocalInvocationID.x != 0u) return;
  store_y(row, params.average != 0u ? strict_div(sum, float(params.row_length)) : sum);
}
