// Multiplies block weights by a few tokens, and reads each weight once for TOKENS of them. An invocation takes
// one chunk of 32 terms at a time from each of ROWS rows. A workgroup has TEAMS teams of invocations, each with
// rows of its own. The teams share the activations through shared memory, because neighbours that read
// them 128 bytes apart would all use one bank of the cache. With INTEGER_DOT, they round them to bytes.
#version 460
#ifdef INTEGER_DOT
#include "ops/matmul/blocks/integer_dot.glsl"
#endif
#include "ops/matmul/blocks/operands.glsl"
#include "ops/matmul/blocks/activations.glsl"
#include "ops/matmul/blocks/chunks.glsl"

layout(local_size_x = LANES) in;

const uint TEAM_SIZE = LANES / TEAMS;
const uint OWN_SUMS = ROWS * TOKENS;
const uint QUADS = 8u / PARTS;

uint x_rows[TOKENS];
uint w_rows[ROWS];
float sums[TOKENS][ROWS];
Chunk weights[ROWS];

// The activations of TEAM_SIZE chunks. The ninth quad of each is a gap.
shared vec4 staged[TOKENS][TEAM_SIZE][9];
Fetched next_weights[ROWS];
vec4 next_quads[TOKENS][8u / TEAMS];

// Starts the loads for the chunks from `first` on. Past the end of the row, it loads the last terms again.
void fetch_terms(uint first, uint member) {
  uint chunk = min(first + member, params.k / 32u - 1u);
  [[unroll]] for (uint row = 0u; row < ROWS; ++row) next_weights[row] = fetch_chunk(w_rows[row], chunk);
  [[unroll]] for (uint i = 0u; i < TOKENS * 8u / TEAMS; ++i) {
    uint quad = min(first * 8u + i / TOKENS * LANES + gl_LocalInvocationIndex, params.k / 4u - 1u);
    next_quads[i % TOKENS][i / TOKENS] = x_quad(x_rows[i % TOKENS], quad);
  }
}

void stage_activations() {
  barrier();
  [[unroll]] for (uint i = 0u; i < TOKENS * 8u / TEAMS; ++i) {
    uint quad = i / TOKENS * LANES + gl_LocalInvocationIndex;
    staged[i % TOKENS][quad / 8u][quad % 8u] = next_quads[i % TOKENS][i / TOKENS];
  }
  barrier();
}

// `products` is the sum of level times activation, and `total` is the sum of the activations.
void add_part(uint token, uint row, uint part, float products, float total) {
  sums[token][row] += weights[row].scale_min[part].x * products;
  if (w_has_min == 1) sums[token][row] -= weights[row].scale_min[part].y * total;
}

#ifdef INTEGER_DOT
void add_chunk(uint member) {
  [[unroll]] for (uint token = 0u; token < TOKENS; ++token) {
    vec4 quads[8];
    [[unroll]] for (uint quad = 0u; quad < 8u; ++quad) quads[quad] = staged[token][member][quad];
    Rounded x = round_chunk(quads);
    [[unroll]] for (uint part = 0u; part < PARTS; ++part) {
      float total = PARTS == 1u ? x.sums.x + x.sums.y : x.sums[part];
      [[unroll]] for (uint row = 0u; row < ROWS; ++row) {
        // Codes below 128 are signed bytes as they are, and their offset is subtracted once.
        const bool AS_STORED = CODE_OFFSET < 128u;
        int products = 0;
        [[unroll]] for (uint quad = part * QUADS; quad < (part + 1u) * QUADS; ++quad) {
          uint codes = weights[row].codes[quad];
          products += DOT_BYTES(AS_STORED ? codes : byte_levels(codes), x.codes[quad]);
        }
        float centred = float(products) - (AS_STORED ? float(CODE_OFFSET) * total : 0.0);
        add_part(token, row, part, x.scale * centred, x.scale * total);
      }
    }
  }
}
#else
void add_chunk(uint member) {
  [[unroll]] for (uint part = 0u; part < PARTS; ++part) {
    float totals[TOKENS];
    float products[TOKENS][ROWS];
    [[unroll]] for (uint i = 0u; i < QUADS; ++i) {
      uint quad = part * QUADS + i;
      [[unroll]] for (uint token = 0u; token < TOKENS; ++token) {
        vec4 x = staged[token][member][quad];
        totals[token] = (i == 0u ? 0.0 : totals[token]) + x.x + x.y + x.z + x.w;
        [[unroll]] for (uint row = 0u; row < ROWS; ++row) {
          vec4 levels = float_levels(weights[row].codes[quad]);
          float sum = i == 0u ? 0.0 : products[token][row];
          products[token][row] = fma(levels.w, x.w, fma(levels.z, x.z, fma(levels.y, x.y, fma(levels.x, x.x, sum))));
        }
      }
    }
    [[unroll]] for (uint i = 0u; i < OWN_SUMS; ++i) {
      add_part(i / ROWS, i % ROWS, part, products[i / ROWS][i % ROWS], totals[i / ROWS]);
    }
  }
}
#endif

const uint OUTPUTS = TEAMS * OWN_SUMS;
const uint HELPERS = LANES / OUTPUTS < 16u ? LANES / OUTPUTS : 16u;
shared float partial[OUTPUTS][TEAM_SIZE + 1u];

// HELPERS invocations each add up a share of an output's partial sums. Then one adds up theirs.
void put_sums(uvec3 tile, uint team, uint member) {
  [[unroll]] for (uint i = 0u; i < OWN_SUMS; ++i) partial[team * OWN_SUMS + i][member] = sums[i / ROWS][i % ROWS];
  barrier();
  uint own = gl_LocalInvocationIndex % OUTPUTS;
  uint helper = gl_LocalInvocationIndex / OUTPUTS;
  if (helper < HELPERS) {
    float sum = 0.0;
    [[unroll]] for (uint i = 0u; i < TEAM_SIZE; i += HELPERS) sum += partial[own][i + helper];
    partial[own][helper] = sum;
  }
  barrier();
  if (helper != 0u) return;
  float sum = 0.0;
  [[unroll]] for (uint i = 0u; i < HELPERS; ++i) sum += partial[own][i];
  put(sum, uvec2(locate_c(tile.z), locate_y(tile.z)), tile.x + own % OWN_SUMS / ROWS,
      tile.y + own / OWN_SUMS * ROWS + own % ROWS);
}

void main() {
  uvec3 tile = own_tile(TOKENS, TEAMS * ROWS);
  if (tile.z >= params.y.count) return;
  uint lane = gl_LocalInvocationIndex;
  uint team = lane / TEAM_SIZE;
  uint member = lane % TEAM_SIZE;
  prepare_chunks();
  uint start = w_start(tile.z);
  [[unroll]] for (uint row = 0u; row < ROWS; ++row) w_rows[row] = w_row(start, tile.y + team * ROWS + row);
  [[unroll]] for (uint token = 0u; token < TOKENS; ++token) x_rows[token] = x_row(tile.z, tile.x + token);
  [[unroll]] for (uint i = 0u; i < OWN_SUMS; ++i) sums[i / ROWS][i % ROWS] = 0.0;

  uint chunks = params.k / 32u;
  if (AHEAD == 1) fetch_terms(0u, member);
  [[dont_unroll]] for (uint first = 0u; first < chunks; first += TEAM_SIZE) {
    if (AHEAD == 0) fetch_terms(first, member);
    stage_activations();
    uint chunk = first + member;
    [[unroll]] for (uint row = 0u; row < ROWS; ++row) weights[row] = unpack_chunk(next_weights[row], w_rows[row], chunk);
    if (AHEAD == 1 && first + TEAM_SIZE < chunks) fetch_terms(first + TEAM_SIZE, member);
    if (chunk < chunks) add_chunk(member);
  }
  put_sums(tile, team, member);
}
