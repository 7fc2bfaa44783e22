// softmax and log_softmax, with an online maximum.
#version 460
#define EXTRA_PARAMS uint logarithm;
#include "ops/rows/glsl/rows.glsl"
#include "ops/rows/glsl/exp_sum.glsl"

void finish(Share share, State state) {
  Real sum = is_inf(state.top) ? Real(FLOAT_NAN) : state.sum;
  Real log_sum = strict_log(sum);
  Real scale = strict_div(Real(1), sum);
  for (uint k = share.begin + share.lane; k < share.end; k += share.lanes) {
    precise Real gap = Real(load_x(locate_x(share.first + k))) - state.top;
    precise Real log_weight = gap - log_sum;
    Real y = params.logarithm != 0u ? log_weight : strict_exp(gap) * scale;
    store_y(locate_y(share.first + k), VALUE(y_dtype)(y));
  }
}

#include "ops/rows/glsl/fold.glsl"
