// A workgroup computes a TILE_M by TILE_N tile of the output, and each invocation BLOCK_M by BLOCK_N of it in
// registers. The factors pass through shared memory TILE_K terms at a time, in two stages: the next is read
// while this one is multiplied.
#version 460
#include "ops/matmul/product.glsl"
#include "ops/matmul/runs.glsl"

#define INVOCATIONS (TILE_M / BLOCK_M * TILE_N / BLOCK_N)
#define Sum4 PASTE(four_, sum_dtype)
#define four_f32 vec4
#define four_f64 dvec4

layout(local_size_x = INVOCATIONS) in;

// A stage holds one term of four rows in each vector. The spare vector spreads a run's stores over the banks.
shared Sum4 a_tile[2 * TILE_K][TILE_M / 4 + 1];
shared Sum4 b_tile[2 * TILE_K][TILE_N / 4 + 1];

// An invocation copies whole runs. Neighbouring invocations take two runs from each of many rows, which uses
// whole memory sectors whether or not the factor is transposed. A row past the end reads the last row again,
// and its results are never stored.
#define COPIER(F, TILE, size)                                                                            \
  const uint F##_copies = TILE * TILE_K / RUN / INVOCATIONS;                                             \
  uint F##_rows[F##_copies];                                                                             \
  Sum F##_held[F##_copies][RUN];                                                                         \
  uint row_of_##F(uint copy) { return (gl_LocalInvocationIndex / 2u + copy * INVOCATIONS / 2u) % TILE; } \
  uint term_of_##F(uint copy) {                                                                          \
    uint run = gl_LocalInvocationIndex + copy * INVOCATIONS;                                             \
    return (run % 2u + run / (2u * TILE) * 2u) * RUN;                                                    \
  }                                                                                                      \
  void start_##F(uint batch, uint first_row) {                                                           \
    uint start = locate_##F(batch);                                                                      \
    [[unroll]] for (uint copy = 0u; copy < F##_copies; ++copy) {                                         \
      F##_rows[copy] = start + min(first_row + row_of_##F(copy), size - 1u) * params.F##_steps.x;        \
    }                                                                                                    \
  }                                                                                                      \
  void read_runs_##F(uint k) {                                                                           \
    [[unroll]] for (uint copy = 0u; copy < F##_copies; ++copy) {                                         \
      read_run_##F(F##_rows[copy] + k + term_of_##F(copy), F##_held[copy]);                              \
    }                                                                                                    \
  }                                                                                                      \
  void read_##F(uint k) {                                                                                \
    if (has_runs_##F() && k + TILE_K <= params.k) {                                                      \
      read_runs_##F(k);                                                                                  \
      return;                                                                                            \
    }                                                                                                    \
    [[unroll]] for (uint copy = 0u; copy < F##_copies; ++copy) {                                         \
      [[unroll]] for (uint i = 0u; i < RUN; ++i) {                                                       \
        uint term = k + term_of_##F(copy) + i;                                                           \
        Sum value = Sum(load_##F(F##_rows[copy] + min(term, params.k - 1u) * params.F##_steps.y));       \
        F##_held[copy][i] = term < params.k ? value : Sum(0);                                            \
      }                                                                                                  \
    }                                                                                                    \
  }                                                                                                      \
  void write_##F(uint stage) {                                                                           \
    [[unroll]] for (uint copy = 0u; copy < F##_copies; ++copy) {                                         \
      uint row = row_of_##F(copy);                                                                       \
      [[unroll]] for (uint i = 0u; i < RUN; ++i) {                                                       \
        F##_tile[stage + term_of_##F(copy) + i][row / 4u][row % 4u] = F##_held[copy][i];                 \
      }                                                                                                  \
    }                                                                                                    \
  }

COPIER(a, TILE_M, params.m)
COPIER(b, TILE_N, params.n)

// A block is made of 4 by 4 squares. 32 neighbouring invocations place their squares side by side, DOWN by
// ACROSS, so that their loads from shared memory are broadcasts without bank conflicts.
const uint DOWN = 4u;
const uint ACROSS = 32u / DOWN;

uvec2 first_square() {
  uint lane = gl_LocalInvocationIndex % 32u;
  uint group = gl_LocalInvocationIndex / 32u;
  const uint groups_across = TILE_N / BLOCK_N / ACROSS;
  uvec2 within = uvec2(lane / (2u * ACROSS) * 2u + lane % 2u, lane / 2u % ACROSS);
  return uvec2(group / groups_across * DOWN * BLOCK_M / 4u, group % groups_across * ACROSS * BLOCK_N / 4u) + within;
}

Sum4 sums[BLOCK_M][BLOCK_N / 4];

void multiply(uint stage, uvec2 square) {
#if SOFTWARE
  [[dont_unroll]]
#else
  [[unroll]]
#endif
  for (uint k = 0u; k < TILE_K; ++k) {
    Sum4 a[BLOCK_M / 4], b[BLOCK_N / 4];
    [[unroll]] for (uint i = 0u; i < BLOCK_M / 4; ++i) a[i] = a_tile[stage + k][square.x + i * DOWN];
    [[unroll]] for (uint j = 0u; j < BLOCK_N / 4; ++j) b[j] = b_tile[stage + k][square.y + j * ACROSS];
    [[unroll]] for (uint i = 0u; i < BLOCK_M; ++i) {
      [[unroll]] for (uint j = 0u; j < BLOCK_N / 4; ++j) sums[i][j] = fma(Sum4(a[i / 4u][i % 4u]), b[j], sums[i][j]);
    }
  }
}

void main() {
  uvec3 tile = tile_of_workgroup(uvec2(TILE_M, TILE_N));
  if (tile.z >= params.y.count) return;
  uvec2 square = first_square();
  start_a(tile.z, tile.x);
  start_b(tile.z, tile.y);
  [[unroll]] for (uint i = 0u; i < BLOCK_M; ++i) {
    [[unroll]] for (uint j = 0u; j < BLOCK_N / 4; ++j) sums[i][j] = Sum4(0);
  }

  uint stage = 0u;
  if (params.k > 0u) {
    read_a(0u);
    read_b(0u);
  }
  uint k = 0u;
#if BLOCK_M > 4
  // With no branch in it, this loop is a third faster than the general one.
  if (has_runs_a() && has_runs_b()) {
    for (; k + 2u * TILE_K <= params.k; k += TILE_K, stage ^= TILE_K) {
      write_a(stage);
      write_b(stage);
      barrier();
      read_runs_a(k + TILE_K);
      read_runs_b(k + TILE_K);
      multiply(stage, square);
    }
  }
#endif
  for (; k < params.k; k += TILE_K, stage ^= TILE_K) {
    write_a(stage);
    write_b(stage);
    barrier();
    if (k + TILE_K < params.k) {
      read_a(k + TILE_K);
      read_b(k + TILE_K);
    }
    multiply(stage, square);
  }

  uvec2 starts = uvec2(locate_c(tile.z), locate_y(tile.z));
  uvec2 corner = tile.xy + 4u * square;
  [[unroll]] for (uint i = 0u; i < BLOCK_M; ++i) {
    [[unroll]] for (uint j = 0u; j < BLOCK_N / 4; ++j) {
      [[dont_unroll]] for (uint lane = 0u; lane < 4u; ++lane) {
        put(sums[i][j].x, starts, corner.x + i / 4u * 4u * DOWN + i % 4u, corner.y + j * 4u * ACROSS + lane);
        sums[i][j] = sums[i][j].yzwx;
      }
    }
  }
}
