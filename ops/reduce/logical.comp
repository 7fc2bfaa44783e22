// `any` looks for a non-zero element, and `all` looks for a zero element.
#version 460
#define EXTRA_PARAMS uint every;
#include "ops/rows/glsl/rows.glsl"

struct State {
  uint found;
};

State identity() { return State(0u); }

State lift(VALUE(x_dtype) x, uint column) {
#if x_float
  bool zero = is_zero(x);
#else
  bool zero = x == VALUE(x_dtype)(0);
#endif
  return State(uint(!zero) ^ params.every);
}

State combine(State a, State b) { return State(a.found | b.found); }

void finish(Share share, State state) {
  if (share.lane == 0u) store_y(locate_y(share.row), state.found ^ params.every);
}

#include "ops/rows/glsl/fold.glsl"
