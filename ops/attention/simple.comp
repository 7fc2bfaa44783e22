// Attention with an online softmax, for any dtype, size and layout. It is short, so that a software driver
// compiles it quickly. A workgroup has four rows, as the components of a Real4. In each step an invocation
// scores one of KEYS keys, and then adds one column of their values.
#version 460
#include "ops/attention/glsl/work.glsl"

layout(local_size_x = KEYS) in;

INPUT(4, q)
INPUT(5, k)
INPUT(6, v)

shared uint q_starts[4];
shared Sight sights[4];
shared Real4 logits[KEYS];
shared Real4 weights[KEYS];

Real4 exp_rows(Real4 x) {
  [[dont_unroll]] for (uint row = 0u; row < 4u; ++row) x = Real4(x.yzw, strict_exp(x.x));
  return x;
}

Real4 logits_of(uint key) {
  uvec4 starts = uvec4(q_starts[0], q_starts[1], q_starts[2], q_starts[3]);
  uint start = work.k_start + key * params.k_steps.x;
  Real4 scores = Real4(0);
  for (uint i = 0u; i < params.depth; ++i) {
    uvec4 at = starts + i * params.q_steps.y;
    scores += Real4(load_q(at.x), load_q(at.y), load_q(at.z), load_q(at.w)) * Real(load_k(start + i * params.k_steps.y));
  }
  [[dont_unroll]] for (uint row = 0u; row < 4u; ++row) {
    scores = Real4(scores.yzw, logit_of(scores.x, sights[row], bias_of(sights[row], key)));
  }
  return scores;
}

void main() {
  if (!find_work()) return;
  uint lane = gl_LocalInvocationIndex;
  uint column = work.slice * KEYS + lane;
  if (lane < 4u) {
    q_starts[lane] = q_start_of(lane);
    sights[lane] = sight_of(lane);
  }
  barrier();

  Real4 top = Real4(LOWEST);
  Real4 total = Real4(0);
  Real4 sum = Real4(0);
  for (uint first = work.begin; first < work.end; first += KEYS) {
    uint count = min(work.end - first, KEYS);
    if (lane < count) logits[lane] = logits_of(first + lane);
    barrier();
    Real4 peak = top;
    for (uint i = 0u; i < count; ++i) peak = max(peak, logits[i]);
    if (lane < count) weights[lane] = exp_rows(logits[lane] - peak);
    barrier();
    Real4 decay = exp_rows(top - peak);
    top = peak;
    total *= decay;
    sum *= decay;
    for (uint i = 0u; i < count && column < params.width; ++i) {
      Real4 weight = weights[i];
      total += weight;
#if MASKED
      // A slot that no row sees may hold NaN.
      if (!any(greaterThan(weight, Real4(0)))) continue;
#endif
      sum += weight * Real(load_v(work.v_start + (first + i) * params.v_steps.x + column * params.v_steps.y));
    }
  }

  [[dont_unroll]] for (uint row = 0u; row < work.rows && column < params.width; ++row) {
    uint start = y_start_of(row);
    if (lane == 0u) store_state(start, top.x, total.x);
    store_y(start + column * params.y_steps.y, VALUE(y_dtype)(sum.x * share_of(top.x, total.x, head_of(row))));
    top = top.yzwx;
    total = total.yzwx;
    sum = sum.yzwx;
  }
}
