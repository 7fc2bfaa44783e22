// softmax and log_softmax of a row held in registers. If the row holds NaN or +inf, or only -inf, some x -
// max is NaN, and so the sum is NaN.
#version 460
#define EXTRA_PARAMS uint logarithm;
#include "ops/rows/glsl/dense.glsl"

QUADS(4, writeonly, y)

vec4 exp_quad(vec4 x) {
  return vec4(strict_exp_to_one(x.x), strict_exp_to_one(x.y), strict_exp_to_one(x.z), strict_exp_to_one(x.w));
}

void main() {
  if (!load_row(-FLOAT_INFINITY)) return;
  bool logarithm = params.logarithm != 0u;
  float top = held_max(0u);

  vec4 sums = vec4(0.0);
  EACH_SLOT(slot) {
    if (slot * gl_WorkGroupSize.x >= quad_count) break;
    precise vec4 gap = held[slot] - top;
    vec4 term = exp_quad(gap);
    sums += term;
    held[slot] = logarithm ? gap : term;
  }
  precise float edge_gap = held_edge - top;
  float edge_term = strict_exp_to_one(edge_gap);
  float sum = row_sum(1u, sums, edge_term);

  float scale = 1.0;
  float shift = 0.0;
  if (logarithm) {
    shift = -strict_log(sum);
  } else {
    scale = strict_div(1.0, sum);
  }
  EACH_SLOT(slot) {
    if (has_quad(slot)) y_quads[quad_address(slot)] = pack_quad(held[slot] * scale + shift);
  }
  if (has_edge()) store_y(row_start + edge_column(), (logarithm ? edge_gap : edge_term) * scale + shift);
}
