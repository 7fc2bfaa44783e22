// Attention with an online softmax on NV cooperative matrix 2, in f16. A workgroup handles QUERIES queries of
// one head, and reads KEYS keys at a time. HEAD is at least the depth and the width. Scores are kept in units
// of log(2).
#version 460
#include "ops/attention/matrix2.glsl"
#include "ops/plan/glsl/tensor.glsl"

#define Score float
#define Sums(columns) Matrix(float, QUERIES, columns, gl_MatrixUseAccumulator)

layout(local_size_x = 2 * QUERIES) in;

layout(binding = 0) uniform Params {
  Tensor mask;
  uvec2 mask_steps;
  uint queries;
  uint keys;
  uint causal;
  Tensor q;
  uvec2 q_steps;
  Tensor k;
  uvec2 k_steps;
  Tensor v;
  uvec2 v_steps;
  Tensor y;
  uvec2 y_steps;
  uint depth;
  uint width;
  float scale;
  uint whole_heads;  // The rows of k and v have HEAD elements. Shorter rows are padded with zeros.
} params;

#include "ops/attention/mask.glsl"
layout(std430, binding = 2) readonly buffer Queries { float16_t q_data[]; };
layout(std430, binding = 3) readonly buffer Keys { float16_t k_data[]; };
layout(std430, binding = 4) readonly buffer Values { float16_t v_data[]; };
layout(std430, binding = 5) writeonly buffer Results { float16_t y_data[]; };
LOCATOR(locate_q, params.q)
LOCATOR(locate_k, params.k)
LOCATOR(locate_v, params.v)
LOCATOR(locate_y, params.y)

const float LOG2_E = 1.44269504;
// This is finite, so that a row that has seen no key yet has weights of 0 and not NaN.
const float LOWEST = -3e38;

float larger(const in float a, const in float b) { return max(a, b); }
float plus(const in float a, const in float b) { return a + b; }
float either(const in float a, const in float b) { return a; }
float raised(const in uint row, const in uint column, const in float a, const in float b) { return max(a, b); }
float power(const in uint row, const in uint column, const in float x) { return exp2(x); }
float share(const in uint row, const in uint column, const in float sum) { return sum == 0.0 ? 0.0 : 1.0 / sum; }

// `origin` holds the block's first query, its first key, and the start of the head's mask.
float masked_score(const in uint row, const in uint column, const in float dot, const in uvec3 origin) {
  uint key = origin.y + column;
  float score = masked(dot * params.scale, origin.z, min(origin.x + row, params.queries - 1u), min(key, params.keys - 1u));
  return key < params.keys ? score * LOG2_E : uintBitsToFloat(0xff800000u);
}

// The running values of each query are held in the narrowest matrix that a workgroup may have.
const uint STATE = 32u;

Matrix(float16_t, QUERIES, HEAD, gl_MatrixUseA) queries;
// Each query's largest score and sum of weights so far, repeated along its row.
Sums(STATE) top;
Sums(STATE) total;
Sums(HEAD) weighted;

// Processes a block of keys: returns their weights, and rescales the sums to the new largest scores.
Matrix(float16_t, QUERIES, KEYS, gl_MatrixUseA) weigh(Sums(KEYS) scores) {
  Sums(STATE) before = top;
  Sums(STATE) decay;
  coopMatReduceNV(top, scores, gl_CooperativeMatrixReduceRowNV, larger);
  coopMatPerElementNV(top, top, raised, before);
  coopMatPerElementNV(decay, before - top, power);
  Sums(KEYS) wide_top;
  coopMatReduceNV(wide_top, top, gl_CooperativeMatrixReduceRowNV, either);
  coopMatPerElementNV(scores, scores - wide_top, power);
  Matrix(float16_t, QUERIES, KEYS, gl_MatrixUseA) weights = Matrix(float16_t, QUERIES, KEYS, gl_MatrixUseA)(scores);
  Sums(STATE) added;
  coopMatReduceNV(added, scores, gl_CooperativeMatrixReduceRowNV, plus);
  total = total * decay + added;
  Sums(HEAD) wide_decay;
  coopMatReduceNV(wide_decay, decay, gl_CooperativeMatrixReduceRowNV, either);
  weighted *= wide_decay;
  return weights;
}

#define ATTEND(k_matrix, v_matrix, key, to_scores)                                                                 \
  {                                                                                                                \
    Matrix(float16_t, HEAD, KEYS, gl_MatrixUseB) keys;                                                             \
    coopMatLoadTensorNV(keys, k_data, k_start, sliceTensorLayoutNV(k_matrix, key, KEYS, 0u, HEAD), TRANSPOSED);    \
    Sums(KEYS) scores = coopMatMulAdd(queries, keys, Sums(KEYS)(0.0));                                             \
    to_scores;                                                                                                     \
    Matrix(float16_t, QUERIES, KEYS, gl_MatrixUseA) weights = weigh(scores);                                       \
    Matrix(float16_t, KEYS, HEAD, gl_MatrixUseB) values;                                                           \
    coopMatLoadTensorNV(values, v_data, v_start, sliceTensorLayoutNV(v_matrix, key, KEYS, 0u, HEAD));              \
    weighted = coopMatMulAdd(weights, values, weighted);                                                           \
  }

void main() {
  uint blocks = (params.queries + QUERIES - 1u) / QUERIES;
  uint head = workgroup_index() / blocks;
  if (head >= params.y.count) return;
  // Under a causal mask the last queries have the most work, so they go first.
  uint first = (blocks - 1u - workgroup_index() % blocks) * QUERIES;
  uint k_start = ALIGNED(locate_k(head));
  uint v_start = ALIGNED(locate_v(head));
  Guarded q_matrix = guarded(params.queries, params.depth, ALIGNED(params.q_steps.x));
  coopMatLoadTensorNV(queries, q_data, ALIGNED(locate_q(head)), sliceTensorLayoutNV(q_matrix, first, QUERIES, 0u, HEAD));
  top = Sums(STATE)(LOWEST);
  total = Sums(STATE)(0.0);
  weighted = Sums(HEAD)(0.0);

  uint key = 0u;
#if !MASKED
  // Whole blocks that every query sees need no bounds checks and no mask.
  if (params.whole_heads != 0u) {
    uint seen = (params.causal != 0u ? min(params.keys, first + 1u) : params.keys) / KEYS * KEYS;
    Unguarded k_matrix = unguarded(params.keys, HEAD, ALIGNED(params.k_steps.x));
    Unguarded v_matrix = unguarded(params.keys, HEAD, ALIGNED(params.v_steps.x));
    [[dont_unroll]] for (; key < seen; key += KEYS) ATTEND(k_matrix, v_matrix, key, scores *= params.scale * LOG2_E)
  }
#endif
  uint end = params.causal != 0u ? min(params.keys, first + QUERIES) : params.keys;
  uint mask_start = locate_mask(head);
  Guarded k_matrix = guarded(params.keys, params.depth, ALIGNED(params.k_steps.x));
  Guarded v_matrix = guarded(params.keys, params.width, ALIGNED(params.v_steps.x));
  [[dont_unroll]] for (; key < end; key += KEYS) {
    ATTEND(k_matrix, v_matrix, key, coopMatPerElementNV(scores, scores, masked_score, uvec3(first, key, mask_start)))
  }

  Sums(HEAD) shares;
  coopMatReduceNV(shares, total, gl_CooperativeMatrixReduceRowNV, either);
  coopMatPerElementNV(shares, shares, share);
  Matrix(float16_t, QUERIES, HEAD, gl_MatrixUseAccumulator) rounded =
      Matrix(float16_t, QUERIES, HEAD, gl_MatrixUseAccumulator)(weighted * shares);
  Guarded y_matrix = guarded(params.queries, params.width, max(params.y_steps.x, params.width));
  coopMatStoreTensorNV(rounded, y_data, ALIGNED(locate_y(head)), sliceTensorLayoutNV(y_matrix, first, QUERIES, 0u, HEAD));
}
