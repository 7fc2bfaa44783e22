// Attention for a few rows, as when a language model generates a token. Each key and value is read once for
// all ROWS rows, straight into registers, a step before it is used. A step has KEYS keys. DEPTH is a multiple
// of 64 and WIDTH is a power of two, and they are at least the lengths of a key and of a value.
#version 460
#include "ops/attention/glsl/work.glsl"
#include "ops/attention/glsl/runs.glsl"

layout(local_size_x = INVOCATIONS) in;
#define invocation gl_LocalInvocationIndex

INPUT(4, q)
RUNS(5, k)
RUNS(6, v)

// Eight invocations share a key, and V_LANES share a value. Each has K_KEYS keys and V_KEYS values in a step.
const uint K_KEYS = KEYS * 8u / INVOCATIONS;
const uint K_RUNS = DEPTH / 64u;
const uint V_LANES = WIDTH / 8u;
const uint V_GROUPS = INVOCATIONS / V_LANES;
const uint V_KEYS = KEYS / V_GROUPS;
// ROW_LANES invocations share a row's softmax and its output.
const uint ROW_LANES = INVOCATIONS / ROWS;
const uint ROW_KEYS = (KEYS + ROW_LANES - 1u) / ROW_LANES;

// The first halves of a query's runs come before the second halves, so that neighbours read different banks.
shared vec4 queries[ROWS][2][DEPTH / 8u];
// In a step it holds the eight parts of each dot product. At the end it holds each invocation's sums.
shared vec4 partial[ROWS][2][KEYS > INVOCATIONS ? KEYS : INVOCATIONS];
shared vec4 exchanged[ROWS][ROW_LANES / 4u];
shared float weights[KEYS][ROWS];
shared float decays[ROWS];

Run(k) keys[K_KEYS][K_RUNS];
Run(v) values[V_KEYS];
mat2x4 sums[ROWS];

uint own_key(uint i) { return invocation / 8u + i * (INVOCATIONS / 8u); }
uint own_value(uint i) { return invocation / V_LANES + i * V_GROUPS; }

void fetch_keys(uint first) {
  EACH(i, K_KEYS) EACH(run, K_RUNS) {
    uint key = first + own_key(i);
    uint column = invocation % 8u * 8u + run * 64u;
    keys[i][run] = Run(k)(0);
    if (key < work.end && column < params.depth) keys[i][run] = fetch_k(work.k_start + key * params.k_steps.x + column);
  }
}

void fetch_values(uint first) {
  EACH(i, V_KEYS) {
    uint key = first + own_value(i);
    uint column = invocation % V_LANES * 8u;
    values[i] = Run(v)(0);
    if (key < work.end && column < params.width) values[i] = fetch_v(work.v_start + key * params.v_steps.x + column);
  }
}

void stage_query(uint row, uint lane) {
  uint start = q_start_of(row);
  EACH(turn, (DEPTH + ROW_LANES - 1u) / ROW_LANES) {
    uint at = lane + turn * ROW_LANES;
    float element = at < params.depth ? float(load_q(start + at * params.q_steps.y)) : 0.0;
    if (at < DEPTH) queries[row][at / 4u % 2u][at / 8u][at % 4u] = element;
  }
}

float add_products(float sum, vec4 a, vec4 b) { return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum)))); }
float sum_of(vec4 quad) { return quad.x + quad.y + (quad.z + quad.w); }

void multiply_keys() {
  uint lane = invocation % 8u;
  float dots[K_KEYS][ROWS];
  EACH(i, K_KEYS) EACH(row, ROWS) dots[i][row] = 0.0;
  EACH(run, K_RUNS) EACH(side, 2u) EACH(row, ROWS) {
    vec4 query = queries[row][side][lane + run * 8u];
    EACH(i, K_KEYS) dots[i][row] = add_products(dots[i][row], query, unpack_k(keys[i][run])[side]);
  }
  EACH(i, K_KEYS) EACH(row, ROWS) partial[row][lane / 4u][own_key(i)][lane % 4u] = dots[i][row];
}

void add_values() {
  EACH(row, ROWS) sums[row] *= decays[row];
  EACH(i, V_KEYS) {
    mat2x4 value = unpack_v(values[i]);
#if MASKED
    // A slot that no row sees may hold NaN.
    uint seen = 0u;
    EACH(row, ROWS) seen |= uint(weights[own_value(i)][row] > 0.0);
    if (seen == 0u) value = mat2x4(0.0);
#endif
    EACH(row, ROWS) sums[row] += value * weights[own_value(i)][row];
  }
}

void finish(uint row, uint lane, float top, float own_total) {
  EACH(i, ROWS) EACH(side, 2u) partial[i][side][invocation] = sums[i][side];
  exchanged[row][lane / 4u][lane % 4u] = own_total;
  barrier();
  if (row >= work.rows) return;
  vec4 totals = vec4(0.0);
  EACH(i, ROW_LANES / 4u) totals += exchanged[row][i];
  float share = share_of(top, sum_of(totals), head_of(row));
  uint start = y_start_of(row);
  if (lane == 0u) store_state(start, top, sum_of(totals));
  for (uint quad = lane; quad * 4u < params.width; quad += ROW_LANES) {
    vec4 sum = vec4(0.0);
    EACH(group, V_GROUPS) sum += partial[row][quad % 2u][group * V_LANES + quad / 2u];
    store_quad(start, quad * 4u, sum * share);
  }
}

void main() {
  if (!find_work()) return;
  uint row = invocation / ROW_LANES;
  uint lane = invocation % ROW_LANES;
  fetch_keys(work.begin);
  fetch_values(work.begin);
  stage_query(row, lane);
  Sight sight = sight_of(row);
  float top = LOWEST;
  float total = 0.0;
  EACH(i, ROWS) sums[i] = mat2x4(0.0);
  barrier();

  [[dont_unroll]] for (uint first = work.begin; first < work.end; first += KEYS) {
    float logits[ROW_KEYS];
    EACH(i, ROW_KEYS) logits[i] = lane + i * ROW_LANES < KEYS ? bias_of(sight, first + lane + i * ROW_LANES) : HIDDEN;
    multiply_keys();
    if (first + KEYS < work.end) fetch_keys(first + KEYS);
    barrier();

    float peak = top;
    EACH(i, ROW_KEYS) {
      uint key = (lane + i * ROW_LANES) % KEYS;
      logits[i] = logit_of(sum_of(partial[row][0][key] + partial[row][1][key]), sight, logits[i]);
      peak = max(peak, logits[i]);
    }
    exchanged[row][lane / 4u][lane % 4u] = peak;
    barrier();

    vec4 peaks = exchanged[row][0];
    EACH(i, min(ROW_LANES, KEYS) / 4u) peaks = max(peaks, exchanged[row][i]);
    peak = max(max(peaks.x, peaks.y), max(peaks.z, peaks.w));
    float decay = strict_exp(top - peak);
    top = peak;
    total *= decay;
    if (lane == 0u) decays[row] = decay;
    EACH(i, ROW_KEYS) {
      float weight = strict_exp(logits[i] - top);
      total += weight;
      if (lane + i * ROW_LANES < KEYS) weights[lane + i * ROW_LANES][row] = weight;
    }
    barrier();

    add_values();
    if (first + KEYS < work.end) fetch_values(first + KEYS);
  }
  finish(row, lane, top, total);
}
