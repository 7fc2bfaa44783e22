// Attention on cooperative matrices of f16, of size SIDE by SIDE. Each subgroup holds SIDE rows, with their
// queries and sums, in registers. The workgroup stages KEYS keys and values at a time in shared memory, and
// computes WIDTH columns of the output. DEPTH and WIDTH are multiples of 16.
//
// The keys are one step ahead of the values. So a step's exponentials do not depend on the product with the
// next keys, and the compiler overlaps the two.
//
// Logits are in units of log(2). A row's `top` is not always its largest logit: it is raised, and the sums are
// rescaled, only when a logit is more than SLACK above it. So most steps need no reduction along the rows.
#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_vote : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#if MATRIX2
#extension GL_NV_cooperative_matrix2 : require
#endif
#define DEVICE_ROUNDS
#include "ops/attention/glsl/work.glsl"
#include "ops/attention/glsl/runs.glsl"

#define INVOCATIONS (ROWS / SIDE * SUBGROUP_SIZE)
#define invocation (gl_SubgroupID * SUBGROUP_SIZE + gl_SubgroupInvocationID)
#define own_rows (gl_SubgroupID * SIDE)
#define Matrix(type, use) coopmat<type, gl_ScopeSubgroup, SIDE, SIDE, use>
#define Left Matrix(float16_t, gl_MatrixUseA)
#define Right Matrix(float16_t, gl_MatrixUseB)
#define Sums Matrix(float, gl_MatrixUseAccumulator)

layout(local_size_x = INVOCATIONS) in;

RUNS(4, q)
RUNS(5, k)
RUNS(6, v)

const float SLACK = 8.0;
const float LOG_2 = 0.69314718;
const uint ACROSS = KEYS / SIDE;
const uint DEEP = DEPTH / SIDE;
const uint WIDE = WIDTH / SIDE;

// The keys, then the values. An unused run after each row puts a matrix's rows in different banks.
const uint K_PITCH = DEPTH / 8u + 1u;
const uint V_PITCH = WIDTH / 8u + 1u;
const uint V_START = KEYS * K_PITCH;
const uint V_END = V_START + KEYS * V_PITCH;
// With MATRIX2 the panels are used only before and after the loop, so they can overlap the keys and values.
const uint PANELS_START = MATRIX2 != 0 ? 0u : V_END;
const uint PANELS_END = PANELS_START + ROWS * 9u;
shared uvec4 staged[V_END > PANELS_END ? V_END : PANELS_END];
shared Sight sights[ROWS];
shared uint starts[ROWS];  // Of the rows of q at first, and of y at the end.

#include "ops/attention/glsl/tiles.glsl"

Left queries[DEEP];
Sums scores[ACROSS];
Sums top;
Sums totals;  // A row's sum of weights is the sum along the row.
Sums sums[WIDE];

uvec4 as_f16(uvec4 run) { return run; }
uvec4 as_f16(mat2x4 run) {
  return uvec4(packFloat2x16(f16vec2(run[0].xy)), packFloat2x16(f16vec2(run[0].zw)),
               packFloat2x16(f16vec2(run[1].xy)), packFloat2x16(f16vec2(run[1].zw)));
}

// Declares the copying of a step's keys or values through registers. `lanes` invocations copy one row.
#define COPIER(x, lanes, start, pitch, first_column, length)                                       \
  const uint x##_together = INVOCATIONS / lanes;                                                   \
  const uint x##_copies = (KEYS + x##_together - 1u) / x##_together;                               \
  uvec4 x##_held[x##_copies];                                                                      \
  uint x##_row(uint i) { return invocation / lanes + i * x##_together; }                           \
  bool x##_has_run(uint i) {                                                                       \
    return ((i + 1u) * x##_together <= KEYS || x##_row(i) < KEYS) && invocation % lanes + 1u < pitch; \
  }                                                                                                \
  void hold_##x(uint first) {                                                                      \
    uint column = first_column + invocation % lanes * 8u;                                          \
    EACH(i, x##_copies) {                                                                          \
      uint key = first + x##_row(i);                                                               \
      x##_held[i] = uvec4(0u);                                                                     \
      if (x##_has_run(i) && key < work.end && column < length) {                                   \
        x##_held[i] = as_f16(fetch_##x(work.x##_start + key * params.x##_steps[0] + column));      \
      }                                                                                            \
    }                                                                                              \
  }                                                                                                \
  void stage_##x() {                                                                               \
    EACH(i, x##_copies) if (x##_has_run(i)) staged[start + x##_row(i) * pitch + invocation % lanes] = x##_held[i]; \
  }
COPIER(k, K_LANES, 0u, K_PITCH, 0u, params.depth)
COPIER(v, V_LANES, V_START, V_PITCH, work.slice * WIDTH, params.width)

// A slot that no row sees may hold NaN, and a weight of zero would not remove that.
void clear_stale_values(uint first) {
#if MASKED
  EACH(i, v_copies) {
    if (all(equal((v_held[i] & 0x7c007c00u) + 0x04000400u & 0x80008000u, uvec4(0u)))) continue;
    uint row = 0u;
    while (row < work.rows && is_hidden(bias_of(sights[row], first + v_row(i)))) ++row;
    if (row == work.rows) v_held[i] = uvec4(0u);
  }
#endif
}

// A panel is filled and emptied in TURNS turns of the subgroup.
const uint TURNS = (SIDE * 8u + SUBGROUP_SIZE - 1u) / SUBGROUP_SIZE;
uint panel_row(uint turn) { return (gl_SubgroupInvocationID + turn * SUBGROUP_SIZE) / 8u; }
uint panel_run(uint turn) { return (gl_SubgroupInvocationID + turn * SUBGROUP_SIZE) % 8u; }

void load_queries() {
  for (uint row = own_rows + gl_SubgroupInvocationID; row < own_rows + SIDE; row += SUBGROUP_SIZE) {
    sights[row] = sight_of(row);
    starts[row] = q_start_of(row);
  }
  subgroupBarrier();
  const uint PASSES = (DEPTH + 63u) / 64u;
  uvec4 runs[PASSES][TURNS];
  EACH(pass, PASSES) EACH(turn, TURNS) {
    uint column = pass * 64u + panel_run(turn) * 8u;
    runs[pass][turn] = uvec4(0u);
    if (panel_row(turn) < SIDE && column < params.depth) {
      runs[pass][turn] = as_f16(fetch_q(starts[own_rows + panel_row(turn)] + column));
    }
  }
  EACH(pass, PASSES) {
    EACH(turn, TURNS) if (panel_row(turn) < SIDE) staged[PANEL + panel_row(turn) * 9u + panel_run(turn)] = runs[pass][turn];
    subgroupBarrier();
    EACH(d, DEEP) if (d * SIDE / 64u == pass) coopMatLoad(queries[d], staged, PANEL + d * SIDE % 64u / 8u, 9u, BY_ROWS);
    subgroupBarrier();
  }
}

void multiply_key_tile(uint j, uint d) {
  Right keys;
  coopMatLoad(keys, staged, j * SIDE * K_PITCH + d * SIDE / 8u, K_PITCH, gl_CooperativeMatrixLayoutColumnMajor);
  scores[j] = coopMatMulAdd(queries[d], keys, scores[j]);
}

void multiply_keys() {
  EACH(j, ACROSS) scores[j] = Sums(0.0);
  EACH(d, DEEP) EACH(j, ACROSS) multiply_key_tile(j, d);
}

// Adds this step's values, and multiplies the next step's keys. The two products take turns, so that neither
// waits for its own last result.
void multiply_both(Left weights[ACROSS]) {
  EACH(j, ACROSS) {
    scores[j] = Sums(0.0);
    EACH(i, max(DEEP, WIDE)) {
      if (i < DEEP) multiply_key_tile(j, i);
      if (i >= WIDE) continue;
      Right values;
      coopMatLoad(values, staged, V_START + j * SIDE * V_PITCH + i * SIDE / 8u, V_PITCH, BY_ROWS);
      sums[i] = coopMatMulAdd(weights[j], values, sums[i]);
    }
  }
}

Sums largest_scores() {
  Sums peaks = scores[0];
  EACH(j, ACROSS - 1u) EACH(e, peaks.length()) peaks[e] = max(peaks[e], scores[j + 1u][e]);
  return peaks;
}

// In these functions `factor` is positive, and turns a score into a logit.

bool has_risen(float factor) {
  Sums peaks = largest_scores();
  bool risen = false;
  EACH(e, peaks.length()) {
    bool above = peaks[e] * factor - top[e] > SLACK;
    risen = risen || above;
  }
  return subgroupAny(risen);
}

void raise_tops(float factor) {
  Sums raised = row_maxima(largest_scores()) * factor;
  EACH(e, top.length()) {
    float level = max(raised[e], top[e]);
    float decay = exp2(top[e] - level);
    top[e] = level;
    totals[e] *= decay;
    EACH(w, WIDE) sums[w][e] *= decay;
  }
}

void weigh(float factor, out Left weights[ACROSS]) {
  EACH(j, ACROSS) EACH(e, top.length()) scores[j][e] = exp2(fma(scores[j][e], factor, -top[e]));
  Sums added = scores[0];
  EACH(j, ACROSS - 1u) added += scores[j + 1u];
  totals += added;
  make_factors(scores, weights);
}

// Writes the rows through the panel, 32 columns at a time. The ninth run of a row holds its share.
void finish() {
  Sums total = row_sums(totals);
  coopMatStore(top, staged, PANEL, 9u, BY_ROWS);
  coopMatStore(total, staged, PANEL + 4u, 9u, BY_ROWS);
  subgroupBarrier();
  for (uint row = gl_SubgroupInvocationID; row < SIDE && own_rows + row < work.rows; row += SUBGROUP_SIZE) {
    vec2 state = uintBitsToFloat(uvec2(staged[PANEL + row * 9u].x, staged[PANEL + row * 9u + 4u].x));
    starts[own_rows + row] = y_start_of(own_rows + row);
    store_state(starts[own_rows + row], state.x, state.y);
    staged[PANEL + row * 9u + 8u].x = floatBitsToUint(share_of(state.x * LOG_2, state.y, head_of(own_rows + row)));
  }
  EACH(pass, (WIDTH + 31u) / 32u) {
    subgroupBarrier();
    EACH(w, WIDE) if (w * SIDE / 32u == pass) coopMatStore(sums[w], staged, PANEL + w * SIDE % 32u / 4u, 9u, BY_ROWS);
    subgroupBarrier();
    for (uint turn = 0u; turn < TURNS; ++turn) {
      uint row = panel_row(turn);
      uint column = pass * 32u + panel_run(turn) * 4u;
      if (row >= SIDE || own_rows + row >= work.rows || column >= WIDTH) continue;
      vec4 quad = uintBitsToFloat(staged[PANEL + row * 9u + panel_run(turn)]);
      float share = uintBitsToFloat(staged[PANEL + row * 9u + 8u].x);
      store_quad(starts[own_rows + row], work.slice * WIDTH + column, quad * share);
    }
  }
}

void main() {
  if (!find_work()) return;
  hold_k(work.begin);
  hold_v(work.begin);
  prepare_tiles();
  load_queries();
  top = Sums(LOWEST);
  totals = Sums(0.0);
  EACH(w, WIDE) sums[w] = Sums(0.0);
  // Up to here, every row of the subgroup sees every key, and the scale alone makes the logits.
  uint plain_end = MASKED == 0 && CAPPED == 0 && params.scale > 1e-30 ? sights[own_rows].end : 0u;
  float factor = params.scale / LOG_2;
  bool risen = true;
  barrier();
  stage_k();
  hold_k(work.begin + KEYS);
  barrier();
  multiply_keys();

  [[dont_unroll]] for (uint first = work.begin; first < work.end; first += KEYS) {
    clear_stale_values(first);
    barrier();
    stage_k();
    hold_k(first + 2u * KEYS);
    stage_v();
    hold_v(first + KEYS);
    bool plain = first + KEYS <= plain_end;
    if (risen || !plain) {
      if (!plain) {
        factor = 1.0 / LOG_2;
        EACH(j, ACROSS) make_logits(scores[j], uvec2(own_rows, first + j * SIDE));
      }
      raise_tops(factor);
    }
    barrier();
    Left weights[ACROSS];
    weigh(factor, weights);
    multiply_both(weights);
    risen = has_risen(factor);
  }
  barrier();
  finish();
}
