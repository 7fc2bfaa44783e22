// amax and amin, or argmax and argmin if INDEX is defined. It selects the first NaN or, if there is none, the
// first extreme.
#version 460
#define EXTRA_PARAMS uint smallest;
#include "ops/rows/glsl/rows.glsl"
#include "ops/rows/glsl/key.glsl"

struct State {
  Key rank;
  uint column;
};

State identity() { return State(Key(0), ~0u); }

State lift(VALUE(x_dtype) x, uint column) {
  Key key = key_of(x);
  bool nan = x_float != 0 && key == ~Key(0);
  return State(params.smallest != 0u && !nan ? ~key : key, column);
}

State combine(State a, State b) {
  bool wins = b.rank > a.rank || (b.rank == a.rank && b.column < a.column);
  return State(wins ? b.rank : a.rank, wins ? b.column : a.column);
}

void finish(Share share, State state) {
  if (share.lane != 0u) return;
#ifdef INDEX
  store_y(locate_y(share.row), VALUE(y_dtype)(state.column));
#else
  store_y(locate_y(share.row), VALUE(y_dtype)(load_x(locate_x(share.first + state.column))));
#endif
}

#include "ops/rows/glsl/fold.glsl"
