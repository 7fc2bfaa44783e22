// layer_norm in two passes over a row held in registers; rms_norm if RMS is defined, and native_layer_norm
// if STATISTICS is.
#version 460
#define EXTRA_PARAMS uint has_weight; uint has_bias; float eps;
#include "ops/rows/glsl/dense.glsl"

QUADS(4, writeonly, y)
INPUT(5, weight)
QUADS(6, readonly, weight)
INPUT(7, bias)
QUADS(8, readonly, bias)
#ifdef STATISTICS
OUTPUT(9, mean)
OUTPUT(10, rstd)
#endif

// The quads of a parameter match those of the row only if the row starts at a multiple of four elements.
#define PARAMETER_QUAD(p, column)                  \
  (head == 0u ? unpack_quad(p##_quads[column / 4u]) \
              : vec4(load_##p(column), load_##p(column + 1u), load_##p(column + 2u), load_##p(column + 3u)))

void main() {
  if (!load_row(0.0)) return;
  float count = float(params.row_length);
#ifndef RMS
  float mean = strict_div(held_sum(0u), count);
  EACH_SLOT(slot) held[slot] = has_quad(slot) ? held[slot] - mean : vec4(0.0);
  held_edge = has_edge() ? held_edge - mean : 0.0;
#endif
  vec4 squares = vec4(0.0);
  EACH_SLOT(slot) squares += held[slot] * held[slot];
  float rstd = strict_rsqrt(strict_div(row_sum(1u, squares, held_edge * held_edge), count) + params.eps);

  EACH_SLOT(slot) {
    if (has_quad(slot)) {
      uint column = quad_column(slot);
      vec4 y = held[slot] * rstd;
      if (params.has_weight != 0u) y *= PARAMETER_QUAD(weight, column);
      if (params.has_bias != 0u) y += PARAMETER_QUAD(bias, column);
      y_quads[quad_address(slot)] = pack_quad(y);
    }
  }
  if (has_edge()) {
    float y = held_edge * rstd;
    if (params.has_weight != 0u) y *= load_weight(edge_column());
    if (params.has_bias != 0u) y += load_bias(edge_column());
    store_y(row_start + edge_column(), y);
  }
#ifdef STATISTICS
  if (gl_LocalInvocationID.x == 0u) {
    store_mean(row, mean);
    store_rstd(row, rstd);
  }
#endif
}
