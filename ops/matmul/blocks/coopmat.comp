// Multiplies block weights by many f16 tokens with KHR cooperative matrices of size SIDE. The weights are
// decoded to f16 on their way to shared memory. A workgroup computes TILE_ROWS rows for TILE_TOKENS tokens, and
// takes TILE_K terms at a time. A subgroup computes OWN_ROWS rows for OWN_TOKENS tokens, from one of SLICES
// shares of those terms. The next terms wait in registers while the present ones are multiplied.
#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#include "ops/matmul/blocks/operands.glsl"
#include "ops/matmul/blocks/chunks.glsl"

#define PATCHES (TILE_TOKENS / OWN_TOKENS * TILE_ROWS / OWN_ROWS)
#define LANES (PATCHES * SLICES * SUBGROUP_SIZE)
#define own_lane (gl_SubgroupID * SUBGROUP_SIZE + gl_SubgroupInvocationID)
#define Fragment(type, use) coopmat<type, gl_ScopeSubgroup, SIDE, SIDE, use>

layout(local_size_x = LANES) in;
layout(std430, binding = 1) readonly buffer XRuns { uvec4 x_runs[]; };

// A run is 8 terms in f16. Shared memory holds the tokens, and then the rows of weights, with a gap after each
// against bank conflicts. At the end it holds one strip of sums from each subgroup.
const uint ROW_RUNS = TILE_K / 8u;
const uint ROW_CHUNKS = TILE_K / 32u;
const uint PITCH = ROW_RUNS + 1u;
const uint STRIP_PITCH = OWN_ROWS / 4u + 1u;
const uint FACTOR_RUNS = (TILE_TOKENS + TILE_ROWS) * PITCH;
const uint STRIP_RUNS = PATCHES * SLICES * SIDE * STRIP_PITCH;
shared uvec4 memory[FACTOR_RUNS > STRIP_RUNS ? FACTOR_RUNS : STRIP_RUNS];

const uint X_SHARE = TILE_TOKENS * ROW_RUNS / LANES;
const uint W_SHARE = TILE_ROWS * ROW_CHUNKS / LANES;
uint x_sources[X_SHARE];
uint w_sources[W_SHARE];
uvec4 next_x[X_SHARE];
Fetched next_w[W_SHARE];
uint next_chunk;

uint copied_token(uint i) { return (own_lane + i * LANES) / ROW_RUNS; }
uint copied_row(uint i) { return (own_lane + i * LANES) / ROW_CHUNKS; }

// Terms past the end of the rows are replaced by the last ones.
void fetch_terms(uint k) {
  uint run = min(k / 8u + own_lane % ROW_RUNS, params.k / 8u - 1u);
  next_chunk = min(k / 32u + own_lane % ROW_CHUNKS, params.k / 32u - 1u);
  [[unroll]] for (uint i = 0u; i < W_SHARE; ++i) next_w[i] = fetch_chunk(w_sources[i], next_chunk);
  [[unroll]] for (uint i = 0u; i < X_SHARE; ++i) next_x[i] = x_runs[x_sources[i] + run];
}

// Four weights. A code becomes the last bits of the f16 number 1024. The first and the third code are 16 bits
// apart already, so that order takes fewer instructions. It is used if round.comp has put x in that order.
uvec2 half_weights(uint codes, f16vec2 scale_min) {
#if !EXCHANGED
  codes = codes & 0xff0000ffu | codes >> 8 & 0xff00u | codes << 8 & 0xff0000u;
#endif
  uvec2 pairs = uvec2(codes, codes >> 8) & 0x00ff00ffu | 0x64006400u;
  [[unroll]] for (uint i = 0u; i < 2u; ++i) {
    precise f16vec2 levels = unpackFloat2x16(pairs[i]) - float16_t(1024u + CODE_OFFSET);
    pairs[i] = packFloat2x16(w_has_min == 1 ? fma(levels, scale_min.xx, -scale_min.yy) : levels * scale_min.xx);
  }
  return pairs;
}

uvec4 decoded[W_SHARE][4];

void decode_weights() {
  [[unroll]] for (uint i = 0u; i < W_SHARE; ++i) {
    Chunk chunk = unpack_chunk(next_w[i], w_sources[i], next_chunk);
    [[unroll]] for (uint run = 0u; run < 4u; ++run) {
      f16vec2 scale_min = f16vec2(chunk.scale_min[run * PARTS / 4u]);
      decoded[i][run] = uvec4(half_weights(chunk.codes[2u * run], scale_min),
                              half_weights(chunk.codes[2u * run + 1u], scale_min));
    }
  }
}

// Stores one of `shares` shares of the next terms. Only the first `terms` of each row count.
void store_terms(uint share, uint shares, uint terms) {
  uint run = own_lane % ROW_RUNS;
  [[unroll]] for (uint i = share; i < X_SHARE; i += shares) {
    memory[copied_token(i) * PITCH + run] = run * 8u < terms ? next_x[i] : uvec4(0u);
  }
  run = own_lane % ROW_CHUNKS * 4u;
  [[unroll]] for (uint i = share; i < 4u * W_SHARE; i += shares) {
    memory[(TILE_TOKENS + copied_row(i / 4u)) * PITCH + run + i % 4u] = run * 8u < terms ? decoded[i / 4u][i % 4u] : uvec4(0u);
  }
}

const uint DOWN = OWN_TOKENS / SIDE;
const uint ACROSS = OWN_ROWS / SIDE;
const uint STEPS = TILE_K / SLICES / SIDE;
Fragment(float16_t, gl_MatrixUseA) x_fragments[2][DOWN];
Fragment(float16_t, gl_MatrixUseB) w_fragments[2][ACROSS];
Fragment(float, gl_MatrixUseAccumulator) sums[DOWN][ACROSS];

// The first token and the first row of a subgroup's part of the tile.
uvec2 corner_of(uint subgroup) {
  const uint WIDE = TILE_ROWS / OWN_ROWS;
  return uvec2(subgroup % PATCHES / WIDE * OWN_TOKENS, subgroup % WIDE * OWN_ROWS);
}

void multiply_strip(uint step, uint i) {
  [[unroll]] for (uint j = 0u; j < ACROSS; ++j) {
    sums[i][j] = coopMatMulAdd(x_fragments[step & 1u][i], w_fragments[step & 1u][j], sums[i][j]);
  }
}

// Afterwards the last step is in registers, but not yet multiplied.
void read_shared_terms() {
  uvec2 first = (corner_of(gl_SubgroupID) + uvec2(0u, TILE_TOKENS)) * PITCH + gl_SubgroupID / PATCHES * (ROW_RUNS / SLICES);
  [[unroll]] for (uint step = 0u; step < STEPS; ++step) {
    uvec2 at = first + step * (SIDE / 8u);
    [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
      coopMatLoad(x_fragments[step & 1u][i], memory, at.x + i * SIDE * PITCH, PITCH, gl_CooperativeMatrixLayoutRowMajor);
    }
    [[unroll]] for (uint j = 0u; j < ACROSS; ++j) {
      coopMatLoad(w_fragments[step & 1u][j], memory, at.y + j * SIDE * PITCH, PITCH, gl_CooperativeMatrixLayoutColumnMajor);
    }
    [[unroll]] for (uint i = 0u; i < (step == 0u ? 0u : DOWN); ++i) multiply_strip(step - 1u, i);
  }
}

// The last tile of terms may be short. It goes first, so that the loop handles only whole ones.
void add_all_terms() {
  uint whole = (params.k - 1u) / TILE_K * TILE_K;
  fetch_terms(whole);
  decode_weights();
  store_terms(0u, 1u, params.k - whole);
  fetch_terms(0u);
  barrier();
  [[dont_unroll]] for (uint k = 0u; k < whole; k += TILE_K) {
    read_shared_terms();
    decode_weights();
    barrier();
    [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
      // This keeps the compiler from moving all the stores before the multiplications.
      if (i > 0u) subgroupBarrier();
      store_terms(i, DOWN, TILE_K);
      multiply_strip(STEPS - 1u, i);
    }
    fetch_terms(k + TILE_K);
    barrier();
  }
  read_shared_terms();
  [[unroll]] for (uint i = 0u; i < DOWN; ++i) multiply_strip(STEPS - 1u, i);
}

// Adds up the slices of strip `i` of every subgroup, and stores the results.
void put_strips(uvec3 tile, uvec2 starts, uint i) {
  const uint STRIP = SIDE * OWN_ROWS;
  [[dont_unroll]] for (uint at = own_lane; at < PATCHES * STRIP; at += LANES) {
    uint run = at / OWN_ROWS * STRIP_PITCH + at % OWN_ROWS / 4u;
    float sum = 0.0;
    [[unroll]] for (uint slice = 0u; slice < SLICES; ++slice) {
      sum += uintBitsToFloat(memory[slice * PATCHES * SIDE * STRIP_PITCH + run][at % 4u]);
    }
    uvec2 corner = tile.xy + corner_of(at / STRIP);
    put(sum, starts, corner.x + i * SIDE + at % STRIP / OWN_ROWS, corner.y + at % OWN_ROWS);
  }
}

void main() {
  uvec3 tile = own_tile(TILE_TOKENS, TILE_ROWS);
  if (tile.z >= params.y.count) return;
  uint start = w_start(tile.z);
  [[unroll]] for (uint i = 0u; i < X_SHARE; ++i) x_sources[i] = x_row(tile.z, tile.x + copied_token(i)) / 8u;
  [[unroll]] for (uint i = 0u; i < W_SHARE; ++i) w_sources[i] = w_row(start, tile.y + copied_row(i));
  [[unroll]] for (uint i = 0u; i < DOWN * ACROSS; ++i) {
    sums[i / ACROSS][i % ACROSS] = Fragment(float, gl_MatrixUseAccumulator)(0.0);
  }
  add_all_terms();

  uvec2 starts = uvec2(locate_c(tile.z), locate_y(tile.z));
  [[unroll]] for (uint i = 0u; i < DOWN; ++i) {
    barrier();
    [[unroll]] for (uint j = 0u; j < ACROSS; ++j) {
      coopMatStore(sums[i][j], memory, gl_SubgroupID * SIDE * STRIP_PITCH + j * SIDE / 4u, STRIP_PITCH,
                   gl_CooperativeMatrixLayoutRowMajor);
    }
    barrier();
    put_strips(tile, starts, i);
  }
}
