// var: the sum of squared distances from the mean, divided by the degrees of freedom.
#version 460
#define EXTRA_PARAMS Real freedom;
#include "ops/rows/glsl/rows.glsl"
#include "ops/rows/glsl/moments.glsl"

void finish(Share share, State state) {
  if (share.lane == 0u) store_y(locate_y(share.row), VALUE(y_dtype)(strict_div(state.squares, params.freedom)));
}

#include "ops/rows/glsl/fold.glsl"
