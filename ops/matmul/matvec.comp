// One workgroup computes a few elements of one row of the output, and its lanes take the terms in turn. When
// a has few rows, this reads b once at full memory bandwidth. It handles sums of any length. ACROSS
// neighbouring lanes take neighbouring columns: ACROSS is 1 if the terms of b are adjacent in memory, and 16
// if its columns are. With COPY, it also writes the copy of b that pack.comp would.
#version 460
#include "ops/matmul/product.glsl"
#include "ops/matmul/runs.glsl"
#include "ops/matmul/padded_runs.glsl"

layout(local_size_x = LANES) in;

const uint ALONG = LANES / ACROSS;  // The lanes that share a sum.
const uint COLUMNS = 2u;            // The columns that each lane computes.
// This applies to the loop over single terms.
const uint UNROLL = 8u;

shared Sum partial[COLUMNS][LANES];

uint a_row;
uint b_rows[COLUMNS];
Sum sums[COLUMNS];

// These two return the number of terms that they added.
uint add_runs() {
  uint whole = params.k / RUN * RUN;
  for (uint k = gl_LocalInvocationIndex * RUN; k < whole; k += LANES * RUN) {
    Sum a[RUN], b[COLUMNS][RUN];
    read_run_a(a_row + k, a);
    [[unroll]] for (uint j = 0u; j < COLUMNS; ++j) read_run_b(b_rows[j] + k, b[j]);
    [[unroll]] for (uint j = 0u; j < COLUMNS; ++j) {
      [[unroll]] for (uint i = 0u; i < RUN; ++i) sums[j] += a[i] * b[j][i];
    }
  }
  return whole;
}

#if a_float && b_float && a_bits * RUN == 128 && b_bits * RUN == 128
PADDED_RUNS(1, a)
PADDED_RUNS(2, b)
#ifdef COPY
layout(std430, binding = 5) writeonly buffer Copy { uvec4 copy[]; };
#endif

uint add_unaligned_runs(uvec2 corner) {
  if (params.b_steps.y != 1u) return 0u;
  uint runs = ceil_div(params.k, 8u * RUN) * 8u;
  for (uint run = gl_LocalInvocationIndex; run < runs; run += LANES) {
    uvec4 a = padded_run_a(a_row, params.a_steps.y, run * RUN, params.k);
    uvec4 b[COLUMNS];
    [[unroll]] for (uint j = 0u; j < COLUMNS; ++j) b[j] = padded_run_b(b_rows[j], 1u, run * RUN, params.k);
    [[unroll]] for (uint j = 0u; j < COLUMNS; ++j) {
#ifdef COPY
      if (corner.x == 0u && corner.y + j < params.n) copy[(corner.y + j) * runs + run] = b[j];
#endif
      [[unroll]] for (uint i = 0u; i < RUN; ++i) {
        sums[j] += Sum(PASTE(unpack_, a_dtype)(a, i)) * Sum(PASTE(unpack_, b_dtype)(b[j], i));
      }
    }
  }
  return params.k;
}
#else
uint add_unaligned_runs(uvec2 corner) { return 0u; }
#endif

void add_term(uint k) {
  Sum a = Sum(load_a(a_row + k * params.a_steps.y));
  [[unroll]] for (uint j = 0u; j < COLUMNS; ++j) sums[j] += a * Sum(load_b(b_rows[j] + k * params.b_steps.y));
}

void add_terms(uint first) {
  uint k = first + gl_LocalInvocationIndex / ACROSS;
  for (; k + (UNROLL - 1u) * ALONG < params.k; k += UNROLL * ALONG) {
    [[unroll]] for (uint i = 0u; i < UNROLL; ++i) add_term(k + i * ALONG);
  }
  for (; k < params.k; k += ALONG) add_term(k);
}

void main() {
  uvec3 tile = tile_of_workgroup(uvec2(1u, COLUMNS * ACROSS));
  if (tile.z >= params.y.count) return;
  uint lane = gl_LocalInvocationIndex;
  a_row = locate_a(tile.z) + tile.x * params.a_steps.x;
  uint b_start = locate_b(tile.z);
  [[unroll]] for (uint j = 0u; j < COLUMNS; ++j) {
    b_rows[j] = b_start + min(tile.y + j * ACROSS + lane % ACROSS, params.n - 1u) * params.b_steps.x;
    sums[j] = Sum(0);
  }
#ifdef COPY
  add_unaligned_runs(tile.xy);
#else
  add_terms(ACROSS > 1 ? 0u : has_runs_a() && has_runs_b() ? add_runs() : add_unaligned_runs(tile.xy));
#endif

  // Sixteen lanes add up each row of partial sums. Then one lane for each column adds up those.
  [[unroll]] for (uint j = 0u; j < COLUMNS; ++j) partial[j][lane] = sums[j];
  barrier();
  if (lane < 16u * COLUMNS) {
    Sum sum = Sum(0);
    [[unroll]] for (uint i = 0u; i < LANES; i += 16u) sum += partial[lane / 16u][i + lane % 16u];
    partial[lane / 16u][lane % 16u] = sum;
  }
  barrier();
  if (lane >= COLUMNS * ACROSS) return;
  Sum sum = Sum(0);
  [[unroll]] for (uint i = 0u; i < 16u; i += ACROSS) sum += partial[lane / ACROSS][i + lane % ACROSS];
  put(sum, uvec2(locate_c(tile.z), locate_y(tile.z)), tile.x, tile.y + lane);
}
