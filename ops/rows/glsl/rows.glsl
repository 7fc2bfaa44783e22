// The operands of a kernel that works row by row, and each invocation's share of the work. A shader defines
// EXTRA_PARAMS first, and its own bindings start at 4.
//
// A row is split into `parts` of `span` elements, and 2^lane_bits neighbouring invocations work on one part.
// A long row takes two dispatches: the first (`gathers`) computes a state for each part, and the second
// merges the states.
#include "ops/rows/glsl/real.glsl"

layout(local_size_x = 128) in;

layout(binding = 0) uniform Params {
  Tensor x;  // Viewed row by row.
  Tensor y;
  uint rows;
  uint row_length;
  uint lane_bits;
  uint parts;
  uint span;
  uint partials;  // The number of states that an earlier dispatch wrote for each row.
  uint gathers;
  EXTRA_PARAMS
} params;

INPUT(1, x)
OUTPUT(2, y)
LOCATOR(locate_x, params.x)
LOCATOR(locate_y, params.y)

#define STATES(State) layout(std430, binding = 3) buffer States { State states[]; };

struct Share {
  bool live;  // False for an invocation with no row. It must still reach each barrier.
  uint row;
  uint part;
  uint lane;
  uint lanes;
  uint first;  // The index of the row's first element.
  uint begin;  // The part's columns are [begin, end).
  uint end;
};

Share my_share() {
  Share share;
  uint item = workgroup_index() * (gl_WorkGroupSize.x >> params.lane_bits) +
              (gl_LocalInvocationID.x >> params.lane_bits);
  share.row = item / params.parts;
  share.part = item - share.row * params.parts;
  share.live = share.row < params.rows;
  share.lanes = 1u << params.lane_bits;
  share.lane = gl_LocalInvocationID.x & share.lanes - 1u;
  share.first = share.row * params.row_length;
  share.begin = share.part * params.span;
  share.end = share.live ? min(share.begin + params.span, params.row_length) : 0u;
  return share;
}
