// Multiplies block weights by many tokens with integer dot products. x is the copy that round.comp made. A
// workgroup has 16 by LANES / 16 invocations, and each computes OWN_ROWS rows for OWN_TOKENS tokens. Both
// factors pass through shared memory, DEPTH chunks of each row at a time.
#version 460
#include "ops/matmul/blocks/integer_dot.glsl"
#include "ops/matmul/blocks/operands.glsl"
#include "ops/matmul/blocks/chunks.glsl"

layout(local_size_x = LANES) in;
layout(std430, binding = 1) readonly buffer XRuns { uvec4 x_runs[]; };

const uint TILE_TOKENS = LANES / 16u * OWN_TOKENS;
const uint TILE_ROWS = 16u * OWN_ROWS;

// A chunk is two runs of codes and one of scales. The odd size spreads the rows over the banks.
shared uvec4 x_tile[DEPTH][TILE_TOKENS][3];
shared uvec4 w_tile[DEPTH][TILE_ROWS][3];

float sums[OWN_TOKENS][OWN_ROWS];

void stage_chunks(uvec3 tile, uint start, uint first, uint count) {
  [[unroll]] for (uint i = 0u; i < TILE_TOKENS * DEPTH * 3u; i += LANES) {
    uint token = (i + gl_LocalInvocationIndex) / (DEPTH * 3u);
    uint run = (i + gl_LocalInvocationIndex) % (DEPTH * 3u);
    if (token >= TILE_TOKENS || run >= count * 3u) continue;
    x_tile[run / 3u][token][run % 3u] = x_runs[x_row(tile.z, tile.x + token) + first * 3u + run];
  }
  [[unroll]] for (uint i = 0u; i < TILE_ROWS * DEPTH; i += LANES) {
    uint row = (i + gl_LocalInvocationIndex) / DEPTH;
    uint depth = gl_LocalInvocationIndex % DEPTH;
    if (row >= TILE_ROWS || depth >= count) continue;
    uint address = w_row(start, tile.y + row);
    Chunk chunk = unpack_chunk(fetch_chunk(address, first + depth), address, first + depth);
    [[unroll]] for (uint run = 0u; run < 2u; ++run) {
      uint quad = 4u * run;
      w_tile[depth][row][run] = uvec4(byte_levels(chunk.codes[quad]), byte_levels(chunk.codes[quad + 1u]),
                                      byte_levels(chunk.codes[quad + 2u]), byte_levels(chunk.codes[quad + 3u]));
    }
    w_tile[depth][row][2] = floatBitsToUint(vec4(chunk.scale_min[0], chunk.scale_min[PARTS - 1u]));
  }
}

int dot_runs(uvec4 a, uvec4 b, int sum) {
  return sum + DOT_BYTES(a.x, b.x) + DOT_BYTES(a.y, b.y) + DOT_BYTES(a.z, b.z) + DOT_BYTES(a.w, b.w);
}

float dot_chunks(uvec4 x[3], uvec4 w[3], float sum) {
  vec4 x_scales = uintBitsToFloat(x[2]);
  vec4 w_scales = uintBitsToFloat(w[2]);
  int low = dot_runs(x[0], w[0], 0);
  if (PARTS == 1u) {
    sum += x_scales.x * w_scales.x * float(dot_runs(x[1], w[1], low));
    return w_has_min == 1 ? sum - w_scales.y * x_scales.w : sum;
  }
  sum += x_scales.x * (w_scales.x * float(low) + w_scales.z * float(dot_runs(x[1], w[1], 0)));
  return w_has_min == 1 ? sum - dot(w_scales.yw, x_scales.yz) : sum;
}

void main() {
  uvec3 tile = own_tile(TILE_TOKENS, TILE_ROWS);
  if (tile.z >= params.y.count) return;
  prepare_chunks();
  uint first_token = gl_LocalInvocationIndex / 16u * OWN_TOKENS;
  uint first_row = gl_LocalInvocationIndex % 16u;
  [[unroll]] for (uint i = 0u; i < OWN_TOKENS * OWN_ROWS; ++i) sums[i / OWN_ROWS][i % OWN_ROWS] = 0.0;

  uint start = w_start(tile.z);
  uint chunks = params.k / 32u;
  [[dont_unroll]] for (uint first = 0u; first < chunks; first += DEPTH) {
    uint count = min(chunks - first, DEPTH);
    stage_chunks(tile, start, first, count);
    barrier();
    [[dont_unroll]] for (uint depth = 0u; depth < count; ++depth) {
      uvec4 w[OWN_ROWS][3];
      [[unroll]] for (uint row = 0u; row < OWN_ROWS; ++row) w[row] = w_tile[depth][first_row + 16u * row];
      [[unroll]] for (uint token = 0u; token < OWN_TOKENS; ++token) {
        uvec4 x[3] = x_tile[depth][first_token + token];
        [[unroll]] for (uint row = 0u; row < OWN_ROWS; ++row) sums[token][row] = dot_chunks(x, w[row], sums[token][row]);
      }
    }
    barrier();
  }

  uvec2 starts = uvec2(locate_c(tile.z), locate_y(tile.z));
  [[unroll]] for (uint i = 0u; i < OWN_TOKENS * OWN_ROWS; ++i) {
    put(sums[i / OWN_ROWS][i % OWN_ROWS], starts, tile.x + first_token + i / OWN_ROWS,
        tile.y + first_row + 16u * (i % OWN_ROWS));
  }
}
