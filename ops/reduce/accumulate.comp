// sum and mean; prod if PRODUCT is defined.
#version 460
#define EXTRA_PARAMS uint average;
#include "ops/rows/glsl/rows.glsl"
#include "ops/rows/glsl/total.glsl"

struct State {
  Total total;
};

#ifdef PRODUCT
State identity() { return State(Total(1)); }
State combine(State a, State b) { return State(a.total * b.total); }
#else
State identity() { return State(Total(0)); }
State combine(State a, State b) { return State(a.total + b.total); }
#endif

State lift(VALUE(x_dtype) x, uint column) { return State(Total(x)); }

void finish(Share share, State state) {
  if (share.lane != 0u) return;
#if y_float && !defined(PRODUCT)
  if (params.average != 0u) state.total = strict_div(state.total, Real(params.row_length));
#endif
  store_y(locate_y(share.row), VALUE(y_dtype)(state.total));
}

#include "ops/rows/glsl/fold.glsl"
