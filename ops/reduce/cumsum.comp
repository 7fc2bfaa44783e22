// Each lane sums a run of elements. It then reads the run again and writes the prefix sums, starting from the
// total of all earlier elements. That total is built only by addition: subtracting a later term would lose
// accuracy and spread its NaN.
#version 460
#define EXTRA_PARAMS
#include "ops/rows/glsl/rows.glsl"
#include "ops/rows/glsl/total.glsl"

STATES(Total)
shared Total lane_totals[gl_WorkGroupSize.x];

void main() {
  Share share = my_share();
  uint run = (params.span + share.lanes - 1u) >> params.lane_bits;
  uint begin = share.begin + share.lane * run;
  uint end = min(begin + run, share.end);

  Total own = Total(0);
  for (uint k = begin; k < end; ++k) own += Total(load_x(locate_x(share.first + k)));
  lane_totals[gl_LocalInvocationID.x] = own;
  barrier();
  if (!share.live) return;

  Total total = Total(0);
  for (uint back = share.lane; back != 0u; --back) total += lane_totals[gl_LocalInvocationID.x - back];
  if (params.gathers != 0u) {
    if (share.lane == share.lanes - 1u) states[share.row * params.parts + share.part] = total + own;
    return;
  }
  for (uint part = 0u; part < share.part; ++part) total += states[share.row * params.parts + part];
  for (uint k = begin; k < end; ++k) {
    total += Total(load_x(locate_x(share.first + k)));
    store_y(locate_y(share.first + k), VALUE(y_dtype)(total));
  }
}
