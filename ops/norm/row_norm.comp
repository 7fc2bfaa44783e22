// layer_norm and group_norm; rms_norm if RMS is defined, and the norms that also give their statistics if STATISTICS is.
#version 460
#ifdef STATISTICS
#define EXTRA_PARAMS Tensor weight; Tensor bias; Tensor mean; Tensor rstd; Real eps;
#else
#define EXTRA_PARAMS Tensor weight; Tensor bias; Real eps;
#endif
#include "ops/rows/glsl/rows.glsl"
#define AFFINE_SLOT 4
#include "ops/norm/affine.glsl"

#ifdef STATISTICS
OUTPUT(6, mean)
OUTPUT(7, rstd)
LOCATOR(locate_mean, params.mean)
LOCATOR(locate_rstd, params.rstd)
#endif

#ifdef RMS
struct State {
  Real squares;
};

State identity() { return State(Real(0)); }
State lift(VALUE(x_dtype) x, uint column) { return State(Real(x) * Real(x)); }
State combine(State a, State b) { return State(a.squares + b.squares); }
Real center_of(State state) { return Real(0); }
#else
#include "ops/rows/glsl/moments.glsl"
Real center_of(State state) { return state.mean; }
#endif

void finish(Share share, State state) {
  Real rstd = strict_rsqrt(strict_div(state.squares, Real(params.row_length)) + params.eps);
  for (uint k = share.begin + share.lane; k < share.end; k += share.lanes) {
    uint index = share.first + k;
    precise Real deviation = Real(load_x(locate_x(index))) - center_of(state);
    store_y(locate_y(index), affine(deviation * rstd, index));
  }
#ifdef STATISTICS
  if (share.part == 0u && share.lane == 0u) {
    store_mean(locate_mean(share.row), VALUE(mean_dtype)(state.mean));
    store_rstd(locate_rstd(share.row), VALUE(rstd_dtype)(rstd));
  }
#endif
}

#include "ops/rows/glsl/fold.glsl"
