// Turns rows of scores into weights, in place, with one workgroup for each row. A row that is all masked out
// gets zeros.
#version 460
#include "ops/plan/glsl/tensor.glsl"
#if scores_bits == 64
#define MATH_F64
#endif
#include "ops/plan/glsl/math.glsl"

#define Score VALUE(scores_dtype)

layout(local_size_x = LANES) in;

layout(binding = 0) uniform Params {
  Tensor mask;
  uvec2 mask_steps;
  uint queries;
  uint keys;
  uint causal;
  uint pitch;
  uint rows;
} params;

#include "ops/attention/mask.glsl"
INOUT(2, scores)

shared Score tops[LANES];
shared Score sums[LANES];

void main() {
  uint row = workgroup_index();
  if (row >= params.rows) return;
  uint lane = gl_LocalInvocationIndex;
  uint first = row * params.pitch;
  uint mask_start = locate_mask(row / params.queries);

  Score top = Score(-FLOAT_INFINITY);
  for (uint key = lane; key < params.keys; key += LANES) {
    Score score = masked(load_scores(first + key), mask_start, row % params.queries, key);
    store_scores(first + key, score);
    top = nan_max(top, score);
  }
  tops[lane] = top;
  barrier();
  for (uint i = 0u; i < LANES; ++i) top = nan_max(top, tops[i]);
  bool empty = is_inf(top) && sign_bit(top);

  Score sum = Score(0);
  for (uint key = lane; key < params.keys; key += LANES) {
    Score weight = strict_exp(load_scores(first + key) - (empty ? Score(0) : top));
    store_scores(first + key, weight);
    sum += weight;
  }
  sums[lane] = sum;
  barrier();
  sum = Score(0);
  for (uint i = 0u; i < LANES; ++i) sum += sums[i];

  Score share = empty ? Score(0) : strict_div(Score(1), sum);
  for (uint key = lane; key < params.keys; key += LANES) store_scores(first + key, load_scores(first + key) * share);
}
