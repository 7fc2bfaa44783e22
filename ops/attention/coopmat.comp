// Attention on cooperative matrices of f16, of size SIDE by SIDE. Each subgroup holds DOWN tiles of rows, with
// their queries and sums, in registers. The workgroup stages KEYS keys at a time in shared memory. It loads
// their values while it multiplies the keys, and the next keys while it multiplies the values. DEPTH and WIDTH
// are multiples of 16.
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

#define INVOCATIONS (ROWS / DOWN / SIDE * SUBGROUP_SIZE)
#define invocation (gl_SubgroupID * SUBGROUP_SIZE + gl_SubgroupInvocationID)
#define EACH(i, count) [[unroll]] for (uint i = 0u; i < count; ++i)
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
const uint PANELS_END = PANELS_START + ROWS / DOWN * 9u;
// The last STAGED_DEPTH columns of the queries stay in shared memory, if the registers can't hold them.
const uint HELD = (DEPTH - STAGED_DEPTH) / SIDE;
const uint Q_PITCH = STAGED_DEPTH == 0 ? 0u : STAGED_DEPTH / 8u + 1u;
const uint Q_START = V_END > PANELS_END ? V_END : PANELS_END;
shared uvec4 staged[Q_START + ROWS * Q_PITCH];
shared Sight sights[ROWS];
shared uint starts[ROWS];  // Of the rows of q at first, and of y at the end.

#include "ops/attention/glsl/tiles.glsl"

// LANES invocations copy one key or value. LANES is a power of two.
const uint COPIED_KEYS = INVOCATIONS / LANES;
const uint COPIES = (KEYS + COPIED_KEYS - 1u) / COPIED_KEYS;
uvec4 held[COPIES];

uint own_rows;  // The subgroup's first row.
Left queries[DOWN][HELD];
Sums scores[DOWN][ACROSS];
Sums top[DOWN];
Sums totals[DOWN];
Sums sums[DOWN][WIDE];

uvec4 as_f16(uvec4 run) { return run; }
uvec4 as_f16(mat2x4 run) {
  return uvec4(packFloat2x16(f16vec2(run[0].xy)), packFloat2x16(f16vec2(run[0].zw)),
               packFloat2x16(f16vec2(run[1].xy)), packFloat2x16(f16vec2(run[1].zw)));
}

uint copied_key(uint i) { return invocation / LANES + i * COPIED_KEYS; }
bool copies(uint i) { return (i + 1u) * COPIED_KEYS <= KEYS || copied_key(i) < KEYS; }

#define FETCH(x, first, length)                                                              \
  EACH(i, COPIES) {                                                                          \
    uint key = first + copied_key(i);                                                        \
    uint column = invocation % LANES * 8u;                                                   \
    held[i] = uvec4(0u);                                                                     \
    if (copies(i) && key < work.end && column < length) {                                    \
      held[i] = as_f16(fetch_##x(work.x##_start + key * params.x##_steps.x + column));       \
    }                                                                                        \
  }

void stage(uint start, uint pitch) {
  uint run = invocation % LANES;
  EACH(i, COPIES) if (copies(i) && run + 1u < pitch) staged[start + copied_key(i) * pitch + run] = held[i];
}

// A slot that no row sees may hold NaN, and a weight of zero would not remove that.
void clear_stale_values(uint first) {
#if MASKED
  EACH(i, COPIES) {
    if (all(equal((held[i] & 0x7c007c00u) + 0x04000400u & 0x80008000u, uvec4(0u)))) continue;
    uint row = 0u;
    while (row < work.rows && is_hidden(bias_of(sights[row], first + copied_key(i)))) ++row;
    if (row == work.rows) held[i] = uvec4(0u);
  }
#endif
}

// A panel is filled and emptied in TURNS turns of the subgroup.
const uint TURNS = (SIDE * 8u + SUBGROUP_SIZE - 1u) / SUBGROUP_SIZE;
uint panel_row(uint turn) { return (gl_SubgroupInvocationID + turn * SUBGROUP_SIZE) / 8u; }
uint panel_run(uint turn) { return (gl_SubgroupInvocationID + turn * SUBGROUP_SIZE) % 8u; }

void load_queries() {
  for (uint row = own_rows + gl_SubgroupInvocationID; row < own_rows + DOWN * SIDE; row += SUBGROUP_SIZE) {
    sights[row] = sight_of(row);
    starts[row] = q_start_of(row);
  }
  subgroupBarrier();
  const uint PASSES = (DEPTH + 63u) / 64u;
  uvec4 runs[DOWN][PASSES][TURNS];
  EACH(i, DOWN) EACH(pass, PASSES) EACH(turn, TURNS) {
    uint column = pass * 64u + panel_run(turn) * 8u;
    runs[i][pass][turn] = uvec4(0u);
    if (panel_row(turn) < SIDE && column < params.depth) {
      runs[i][pass][turn] = as_f16(fetch_q(starts[own_rows + i * SIDE + panel_row(turn)] + column));
    }
  }
  EACH(i, DOWN) EACH(pass, PASSES) {
    EACH(turn, TURNS) {
      if (panel_row(turn) >= SIDE) continue;
      staged[PANEL + panel_row(turn) * 9u + panel_run(turn)] = runs[i][pass][turn];
      uint run = pass * 8u + panel_run(turn) - HELD * SIDE / 8u;
      if (run < STAGED_DEPTH / 8u) staged[Q_START + (own_rows + i * SIDE + panel_row(turn)) * Q_PITCH + run] = runs[i][pass][turn];
    }
    subgroupBarrier();
    EACH(d, HELD) if (d * SIDE / 64u == pass) coopMatLoad(queries[i][d], staged, PANEL + d * SIDE % 64u / 8u, 9u, BY_ROWS);
    subgroupBarrier();
  }
}

void multiply_keys() {
  EACH(i, DOWN) EACH(j, ACROSS) scores[i][j] = Sums(0.0);
  EACH(d, DEEP) {
    Left left[DOWN];
    EACH(i, DOWN) {
      if (d < HELD) {
        left[i] = queries[i][min(d, HELD - 1u)];
      } else {
        coopMatLoad(left[i], staged, Q_START + (own_rows + i * SIDE) * Q_PITCH + (d - HELD) * SIDE / 8u, Q_PITCH, BY_ROWS);
      }
    }
    EACH(j, ACROSS) {
      Right keys;
      coopMatLoad(keys, staged, j * SIDE * K_PITCH + d * SIDE / 8u, K_PITCH, gl_CooperativeMatrixLayoutColumnMajor);
      EACH(i, DOWN) scores[i][j] = coopMatMulAdd(left[i], keys, scores[i][j]);
    }
  }
}

Sums peaks_of(uint i) {
  Sums peaks = scores[i][0];
  EACH(j, ACROSS - 1u) EACH(e, peaks.length()) peaks[e] = max(peaks[e], scores[i][j + 1u][e]);
  return peaks;
}

// `factor` is positive, and turns a score into a logit.
void raise_tops(float factor) {
  bool rises = false;
  EACH(i, DOWN) {
    Sums peaks = peaks_of(i);
    Sums level = repeated(top[i]);
    EACH(e, peaks.length()) {
      bool above = peaks[e] * factor - level[e] > SLACK;
      rises = rises || above;
    }
  }
  if (!subgroupAny(rises)) return;
  EACH(i, DOWN) {
    Sums raised = row_maxima(peaks_of(i)) * factor;
    Sums decay = repeated(top[i]);
    EACH(e, raised.length()) {
      raised[e] = max(raised[e], decay[e]);
      decay[e] = exp2(decay[e] - raised[e]);
    }
    top[i] = raised;
    EACH(e, decay.length()) totals[i][e] *= decay[e];
    EACH(w, WIDE) EACH(e, decay.length()) sums[i][w][e] *= decay[e];
  }
}

// `plain` says that every row sees every key of the step, and that the scale alone makes the logits.
void add_values(uint first, bool plain) {
  float factor = plain ? params.scale / LOG_2 : 1.0 / LOG_2;
  if (!plain) EACH(i, DOWN) EACH(j, ACROSS) make_logits(scores[i][j], uvec2(own_rows + i * SIDE, first + j * SIDE));
  raise_tops(factor);
  Left weights[DOWN][ACROSS];
  EACH(i, DOWN) {
    Sums level = repeated(top[i]);
    EACH(j, ACROSS) EACH(e, level.length()) scores[i][j][e] = exp2(fma(scores[i][j][e], factor, -level[e]));
    Sums added = scores[i][0];
    EACH(j, ACROSS - 1u) added += scores[i][j + 1u];
#if MATRIX2 && COMPACT
    added = row_sums(added);
#endif
    totals[i] += added;
    make_factors(scores[i], weights[i]);
  }
  EACH(j, ACROSS) EACH(w, WIDE) {
    Right values;
    coopMatLoad(values, staged, V_START + j * SIDE * V_PITCH + w * SIDE / 8u, V_PITCH, BY_ROWS);
    EACH(i, DOWN) sums[i][w] = coopMatMulAdd(weights[i][j], values, sums[i][w]);
  }
}

// Writes tile row `i` through the panel, 32 columns at a time. The ninth run of a row holds its share.
void finish(uint i) {
  uint first_row = own_rows + i * SIDE;
#if MATRIX2 && COMPACT
  Sums total = repeated(totals[i]);
#else
  Sums total = row_sums(totals[i]);
#endif
  coopMatStore(repeated(top[i]), staged, PANEL, 9u, BY_ROWS);
  coopMatStore(total, staged, PANEL + 4u, 9u, BY_ROWS);
  subgroupBarrier();
  for (uint row = gl_SubgroupInvocationID; row < SIDE && first_row + row < work.rows; row += SUBGROUP_SIZE) {
    vec2 state = uintBitsToFloat(uvec2(staged[PANEL + row * 9u].x, staged[PANEL + row * 9u + 4u].x));
    starts[first_row + row] = y_start_of(first_row + row);
    store_state(starts[first_row + row], state.x, state.y);
    staged[PANEL + row * 9u + 8u].x = floatBitsToUint(share_of(state.x * LOG_2, state.y, head_of(first_row + row)));
  }
  EACH(pass, (WIDTH + 31u) / 32u) {
    subgroupBarrier();
    EACH(w, WIDE) if (w * SIDE / 32u == pass) coopMatStore(sums[i][w], staged, PANEL + w * SIDE % 32u / 4u, 9u, BY_ROWS);
    subgroupBarrier();
    for (uint turn = 0u; turn < TURNS; ++turn) {
      uint row = panel_row(turn);
      uint column = pass * 32u + panel_run(turn) * 4u;
      if (row >= SIDE || first_row + row >= work.rows || column >= params.width) continue;
      float share = uintBitsToFloat(staged[PANEL + row * 9u + 8u].x);
      store_quad(starts[first_row + row], column, uintBitsToFloat(staged[PANEL + row * 9u + panel_run(turn)]) * share);
    }
  }
  subgroupBarrier();
}

void main() {
  if (!find_work()) return;
  own_rows = gl_SubgroupID * DOWN * SIDE;
  FETCH(k, work.begin, params.depth)
  prepare_tiles();
  load_queries();
  EACH(i, DOWN) {
    top[i] = Sums(LOWEST);
    totals[i] = Sums(0.0);
    EACH(w, WIDE) sums[i][w] = Sums(0.0);
  }
  // A subgroup whose rows do not exist, or see none of a step's keys, only helps to copy.
  uint own_end = own_rows < work.rows ? sights[own_rows + DOWN * SIDE - 1u].end : 0u;
  uint plain_end = MASKED == 0 && CAPPED == 0 && params.scale > 1e-30 ? sights[own_rows].end : 0u;
  barrier();

  [[dont_unroll]] for (uint first = work.begin; first < work.end; first += KEYS) {
    stage(0u, K_PITCH);
    FETCH(v, first, params.width)
    barrier();
    if (first < own_end) {
      multiply_keys();
    } else {
      EACH(i, DOWN) EACH(j, ACROSS) scores[i][j] = Sums(0.0);
    }
    clear_stale_values(first);
    stage(V_START, V_PITCH);
    FETCH(k, first + KEYS, params.depth)
    barrier();
    if (first < own_end) add_values(first, first + KEYS <= plain_end);
  }
  barrier();
  EACH(i, DOWN) finish(i);
}
