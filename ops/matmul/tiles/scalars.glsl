// Each invocation computes BLOCK_M by BLOCK_N elements of the tile in registers. The factors pass through shared
// memory in two stages: the next terms are loaded while these are multiplied.
#define INVOCATIONS (TILE_M / BLOCK_M * TILE_N / BLOCK_N)
#define invocation gl_LocalInvocationIndex
#define PUT_ROWS 4u
#include "ops/matmul/tiles/copies.glsl"
#include "ops/matmul/tiles/output.glsl"

layout(local_size_x = INVOCATIONS) in;

// Each vector holds one term of four rows. A gap after each run's terms spreads the stores over the banks.
const uint GAP = RUNS < 8u ? 8u / RUNS : 1u;
const uint A_STAGE = TILE_K * TILE_M / 4u + RUNS * GAP;
const uint B_STAGE = TILE_K * TILE_N / 4u + RUNS * GAP;
shared Sum4 a_staged[2u * A_STAGE];
shared Sum4 b_staged[2u * B_STAGE];

uint a_place(uint stage, uint run, uint term) { return stage * A_STAGE + run * (TILE_M + GAP) + term * (TILE_M / 4u); }
uint b_place(uint stage, uint run, uint term) { return stage * B_STAGE + run * (TILE_N + GAP) + term * (TILE_N / 4u); }

void stage_terms(uint stage) {
  [[unroll]] for (uint i = 0u; i < A_COPIES; ++i) {
    if (!copies_a(i)) continue;
    [[unroll]] for (uint term = 0u; term < RUN; ++term) {
      a_staged[a_place(stage, own_run, term) + own_row / 4u + i * ROWS / 4u][own_row % 4u] = a_held[i][term];
    }
  }
  [[unroll]] for (uint i = 0u; i < B_COPIES; ++i) {
    if (!copies_b(i)) continue;
#ifdef B_ACROSS
    b_staged[b_place(stage, copied_term(i) / RUN, copied_term(i) % RUN) + copied_run(i)] = b_held[i];
#else
    [[unroll]] for (uint term = 0u; term < RUN; ++term) {
      b_staged[b_place(stage, own_run, term) + own_row / 4u + i * ROWS / 4u][own_row % 4u] = b_held[i][term];
    }
#endif
  }
}

// A block is made of 4 by 4 squares. 32 neighbouring invocations place their squares side by side, DOWN by
// ACROSS, so that their loads from shared memory are broadcasts without bank conflicts.
const uint DOWN = TILE_M / BLOCK_M < 4u ? TILE_M / BLOCK_M : 4u;
const uint ACROSS = 32u / DOWN;

uvec2 first_square() {
  uint lane = invocation % 32u;
  uint group = invocation / 32u;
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
    [[unroll]] for (uint i = 0u; i < BLOCK_M / 4; ++i) a[i] = a_staged[a_place(stage, k / RUN, k % RUN) + square.x + i * DOWN];
    [[unroll]] for (uint j = 0u; j < BLOCK_N / 4; ++j) b[j] = b_staged[b_place(stage, k / RUN, k % RUN) + square.y + j * ACROSS];
    [[unroll]] for (uint i = 0u; i < BLOCK_M; ++i) {
      [[unroll]] for (uint j = 0u; j < BLOCK_N / 4; ++j) sums[i][j] = fma(Sum4(a[i / 4u][i % 4u]), b[j], sums[i][j]);
    }
  }
}

void put_square(uint j, Line rows[4], uint column) {
  Sum4 square[4] = {sums[0][j], sums[1][j], sums[2][j], sums[3][j]};
  if (in_quads()) {
    put_quads(square, rows, column);
  } else {
    put_singly(square, rows, column, 1u);
  }
}

// The rows move up, because an index that is not constant would take the sums out of the registers.
void put_sums(uvec2 first) {
  [[dont_unroll]] for (uint top = 0u; top < BLOCK_M; top += 4u) {
    Line rows[4];
    [[unroll]] for (uint row = 0u; row < 4u; ++row) rows[row] = row_line(layer, first.x + top * DOWN + row);
    put_square(0u, rows, first.y);
#if BLOCK_N == 8
    put_square(1u, rows, first.y + 4u * ACROSS);
#endif
    [[unroll]] for (uint i = 4u; i < BLOCK_M; ++i) sums[i - 4u] = sums[i];
  }
}

void main() {
  if (workgroup_index() >= params.tiles.count) return;
  uint runs = open_tile();
  find_rows();
  read_last_terms();
  uvec2 square = first_square();
  [[unroll]] for (uint i = 0u; i < BLOCK_M; ++i) {
    [[unroll]] for (uint j = 0u; j < BLOCK_N / 4; ++j) sums[i][j] = Sum4(0);
  }
  uint stage = 0u;
#if defined(PLAIN_ROWS) && BLOCK_M > 8
  // With a copy of the loop's body after it, NVIDIA's compiler moves half of these many sums in each step.
  [[dont_unroll]] for (uint run = 0u; run <= runs; run += RUNS, stage ^= 1u) {
    stage_terms(stage);
    barrier();
    read_terms(run < runs ? first_run + run : last_run, true);
    multiply(stage, square);
  }
#else
  [[dont_unroll]] for (uint run = 0u; run < runs; run += RUNS, stage ^= 1u) {
    stage_terms(stage);
    barrier();
    read_terms(first_run + run, false);
    multiply(stage, square);
  }
  stage_terms(stage);
  barrier();
  multiply(stage, square);
#endif
  put_sums(corner + 4u * square);
}
