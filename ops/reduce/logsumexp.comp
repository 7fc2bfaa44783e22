// logsumexp, with an online maximum.
#version 460
#define EXTRA_PARAMS
#include "ops/rows/glsl/rows.glsl"
#include "ops/rows/glsl/exp_sum.glsl"

void finish(Share share, State state) {
  if (share.lane == 0u) store_y(locate_y(share.row), VALUE(y_dtype)(state.top + strict_log(state.sum)));
}

#include "ops/rows/glsl/fold.glsl"
