// masked_softmax, with one workgroup for each row. One pass finds the largest logit and the sum of weights,
// and a second writes the weights.
#version 460
#define MORE_PARAMS Tensor y; uvec2 y_steps; Tensor x; uvec2 x_steps;
#include "ops/attention/glsl/logits.glsl"

layout(local_size_x = LANES) in;

OUTPUT(3, y)
INPUT(4, x)
LOCATOR(locate_y, params.y)
LOCATOR(locate_x, params.x)

shared Real tops[LANES];
shared Real totals[LANES];

// Adds weights that are relative to the logit `other_top`.
void combine(inout Real top, inout Real total, Real other_top, Real other_total) {
  bool rises = other_top > top;
  Real decay = strict_exp(rises ? top - other_top : other_top - top);
  total = rises ? total * decay + other_total : total + other_total * decay;
  top = rises ? other_top : top;
}

void main() {
  uint head = workgroup_index() / params.queries;
  uint query = workgroup_index() % params.queries;
  if (head >= params.y.count) return;
  uint lane = gl_LocalInvocationIndex;
  Sight sight = sight_of(head, query);
  uint x_start = locate_x(head) + query * params.x_steps.x;
#define LOGIT(key) logit_of(Real(load_x(x_start + key * params.x_steps.y)), sight, bias_of(sight, key))

  Real top = LOWEST;
  Real total = Real(0);
  for (uint key = lane; key < params.keys; key += LANES) {
    precise Real logit = LOGIT(key);
    combine(top, total, logit, is_nan_or_plus_inf(logit) ? Real(FLOAT_NAN) : Real(1));
  }
  [[dont_unroll]] for (uint count = LANES; count > 0u; count /= 2u) {
    if (lane < count) {
      if (count < LANES) combine(top, total, tops[lane + count], totals[lane + count]);
      tops[lane] = top;
      totals[lane] = total;
    }
    barrier();
  }

  top = tops[0];
  Real share = share_of(top, totals[0], head);
  uint y_start = locate_y(head) + query * params.y_steps.x;
  for (uint key = lane; key < params.keys; key += LANES) {
    precise Real logit = LOGIT(key);
    store_y(y_start + key * params.y_steps.y, VALUE(y_dtype)(strict_exp(logit - top) * share));
  }
}
