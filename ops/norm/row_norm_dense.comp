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

const uint TOGETHER = x_bits == 32 ? 4u : 8u;

// Applies a parameter to TOGETHER slots, whose loads overlap. The quads of the parameter match those of the row only
// if the row starts at a multiple of four elements.
#define APPLY(p, first, assign)                                                                         \
  if (head == 0u) {                                                                                     \
    Quad stored[TOGETHER];                                                                              \
    [[unroll]] for (uint i = 0u; i < TOGETHER; ++i) {                                                   \
      stored[i] = Quad(0);                                                                              \
      if (has_quad(first + i)) stored[i] = p##_quads[quad_number(first + i)];                           \
    }                                                                                                   \
    [[unroll]] for (uint i = 0u; i < TOGETHER; ++i) held[first + i] assign unpack_quad(stored[i]);      \
  } else {                                                                                              \
    [[unroll]] for (uint i = first; i < first + TOGETHER; ++i) {                                        \
      uint at = quad_column(i);                                                                         \
      if (has_quad(i)) held[i] assign vec4(load_##p(at), load_##p(at + 1u), load_##p(at + 2u), load_##p(at + 3u)); \
    }                                                                                                   \
  }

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

  EACH_SLOT(slot) held[slot] *= rstd;
  [[unroll]] for (uint first = 0u; first < kSlots; first += TOGETHER) {
    if (params.has_weight != 0u) {
      APPLY(weight, first, *=)
    }
    if (params.has_bias != 0u) {
      APPLY(bias, first, +=)
    }
    [[unroll]] for (uint slot = first; slot < first + TOGETHER; ++slot) {
      if (has_quad(slot)) y_quads[quad_address(slot)] = pack_quad(held[slot]);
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
