// Attention with an online softmax in f32, for any size and layout, and with no optional feature. A step
// takes KEYS keys. It multiplies them by the queries CHUNK columns at a time, and then adds their values
// CHUNK keys at a time. An invocation has four rows, and every eighth key and every eighth quad of the
// workgroup's COLUMNS columns.
#version 460
#include "ops/attention/glsl/work.glsl"

const uint GROUPS = ROWS / 4u;
const uint INVOCATIONS = GROUPS * 8u;
layout(local_size_x = INVOCATIONS) in;
#define invocation gl_LocalInvocationIndex

INPUT(4, q)
INPUT(5, k)
INPUT(6, v)

const uint OWN_KEYS = KEYS / 8u;
const uint OWN_QUADS = COLUMNS / 32u;
const uint QUADS = CHUNK / 4u;
const uint PITCH = QUADS + 1u;
const uint FACTORS_SIZE = (ROWS + KEYS) * PITCH;
const uint VALUES_SIZE = CHUNK * COLUMNS / 4u;

// Holds a chunk of the queries and of the keys, or a chunk of the values.
shared vec4 staged[FACTORS_SIZE > VALUES_SIZE ? FACTORS_SIZE : VALUES_SIZE];
// The components of these are the four rows of a group of invocations.
shared vec4 weights[KEYS][GROUPS + 1u];
shared vec4 exchanged[GROUPS][8];
shared uint q_starts[ROWS];
shared Sight sights[ROWS];

uint group;
uint lane;
vec4 scores[OWN_KEYS];
vec4 sums[4][OWN_QUADS];

// Four elements of a row, with zeros past its end.
#define QUAD_READER(x)                                                                                      \
  vec4 quad_of_##x(uint start, uint column, uint length) {                                                 \
    vec4 quad = vec4(0);                                                                                  \
    EACH(i, 4u) if (column + i < length) quad[i] = float(load_##x(start + (column + i) * params.x##_steps.y)); \
    return quad;                                                                                            \
  }
#define BLOCK_READER(x) \
  vec4 quad_of_##x(uint start, uint column, uint length) { return column < length ? load4_##x(start + column) : vec4(0); }
QUAD_READER(q)
#if k_blocks && k_block_elements % 4 == 0
BLOCK_READER(k)
#else
QUAD_READER(k)
#endif
#if v_blocks && v_block_elements % 4 == 0
BLOCK_READER(v)
#else
QUAD_READER(v)
#endif

void multiply_chunk(uint first, uint column) {
  for (uint at = invocation; at < ROWS * QUADS; at += INVOCATIONS) {
    staged[at / QUADS * PITCH + at % QUADS] = quad_of_q(q_starts[at / QUADS], column + at % QUADS * 4u, params.depth);
  }
  for (uint at = invocation; at < KEYS * QUADS; at += INVOCATIONS) {
    uint key = first + at / QUADS;
    staged[(ROWS + at / QUADS) * PITCH + at % QUADS] =
        quad_of_k(work.k_start + key * params.k_steps.x, column + at % QUADS * 4u, key < work.end ? params.depth : 0u);
  }
  barrier();
  for (uint quad = 0u; quad < QUADS; ++quad) {
    vec4 queries[4];
    EACH(row, 4u) queries[row] = staged[(group + row * GROUPS) * PITCH + quad];
    EACH(i, OWN_KEYS) {
      vec4 key = staged[(ROWS + lane + i * 8u) * PITCH + quad];
      EACH(term, 4u) EACH(row, 4u) scores[i][row] = fma(queries[row][term], key[term], scores[i][row]);
    }
  }
  barrier();
}

// Adds the values of the step's keys from `offset` on.
void add_chunk(uint first, uint offset) {
  for (uint at = invocation; at < VALUES_SIZE; at += INVOCATIONS) {
    uint key = first + offset + at / (COLUMNS / 4u);
    staged[at] = quad_of_v(work.v_start + key * params.v_steps.x, work.slice * COLUMNS + at % (COLUMNS / 4u) * 4u,
                           key < work.end ? params.width : 0u);
  }
  barrier();
  for (uint key = 0u; key < CHUNK; ++key) {
    vec4 weight = weights[offset + key][group];
#if MASKED
    // A slot that no row sees may hold NaN.
    if (!any(greaterThan(weight, vec4(0)))) continue;
#endif
    EACH(quad, OWN_QUADS) {
      vec4 value = staged[key * (COLUMNS / 4u) + lane + quad * 8u];
      EACH(row, 4u) sums[row][quad] += weight[row] * value;
    }
  }
  barrier();
}

vec4 exp_quad(vec4 x) { return vec4(strict_exp(x.x), strict_exp(x.y), strict_exp(x.z), strict_exp(x.w)); }

// Turns the scores into weights, and rescales the sums to the new largest logits.
void weigh(uint first, inout vec4 top, inout vec4 total) {
  vec4 peak = top;
  EACH(row, 4u) {
    Sight sight = sights[group + row * GROUPS];
    EACH(i, OWN_KEYS) scores[i][row] = logit_of(scores[i][row], sight, bias_of(sight, first + lane + i * 8u));
  }
  EACH(i, OWN_KEYS) peak = max(peak, scores[i]);
  exchanged[group][lane] = peak;
  barrier();
  EACH(i, 8u) peak = max(peak, exchanged[group][i]);
  vec4 decay = exp_quad(top - peak);
  top = peak;
  total *= decay;
  EACH(row, 4u) EACH(quad, OWN_QUADS) sums[row][quad] *= decay[row];
  EACH(i, OWN_KEYS) {
    vec4 weight = exp_quad(scores[i] - top);
    total += weight;
    weights[lane + i * 8u][group] = weight;
  }
}

void finish(vec4 top, vec4 total) {
  exchanged[group][lane] = total;
  barrier();
  total = vec4(0);
  EACH(i, 8u) total += exchanged[group][i];
  // The rows move up after each turn, so that the loop needs no index into the arrays.
  [[dont_unroll]] for (uint row = group; row < work.rows; row += GROUPS) {
    float share = share_of(top.x, total.x, head_of(row));
    uint start = y_start_of(row);
    if (lane == 0u) store_state(start, top.x, total.x);
    EACH(quad, OWN_QUADS) {
      store_quad(start, work.slice * COLUMNS + (lane + quad * 8u) * 4u, sums[0][quad] * share);
      EACH(later, 3u) sums[later][quad] = sums[later + 1u][quad];
    }
    top = top.yzwx;
    total = total.yzwx;
  }
}

void main() {
  if (!find_work()) return;
  group = invocation / 8u;
  lane = invocation % 8u;
  if (invocation < ROWS) {
    q_starts[invocation] = q_start_of(invocation);
    sights[invocation] = sight_of(invocation);
  }
  barrier();

  vec4 top = vec4(LOWEST);
  vec4 total = vec4(0);
  EACH(row, 4u) EACH(quad, OWN_QUADS) sums[row][quad] = vec4(0);
  [[dont_unroll]] for (uint first = work.begin; first < work.end; first += KEYS) {
    EACH(i, OWN_KEYS) scores[i] = vec4(0);
    [[dont_unroll]] for (uint column = 0u; column < params.depth; column += CHUNK) multiply_chunk(first, column);
    weigh(first, top, total);
    [[dont_unroll]] for (uint offset = 0u; offset < KEYS && first + offset < work.end; offset += CHUNK) {
      add_chunk(first, offset);
    }
  }
  finish(top, total);
}
