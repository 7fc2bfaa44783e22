// The main function of a kernel that folds each row into a state. After rows.glsl, a shader declares
//   struct State                                      of at most 24 bytes
//   State identity()
//   State lift(VALUE(x_dtype) x, uint column)
//   State combine(State a, State b)                   associative and commutative, apart from rounding
//   void finish(Share share, State state)             called in every lane that has a row

STATES(State)
shared State lane_states[gl_WorkGroupSize.x];

State fold_own(Share share) {
  bool merging = params.partials != 0u;
  uint end = merging && share.live ? params.partials : share.end;
  State state = identity();
  for (uint k = (merging ? 0u : share.begin) + share.lane; k < end; k += share.lanes) {
    State next;
    if (merging) {
      next = states[share.row * params.partials + k];
    } else {
      next = lift(load_x(locate_x(share.first + k)), k);
    }
    state = combine(state, next);
  }
  return state;
}

State fold_lanes(Share share, State state) {
  uint self = gl_LocalInvocationID.x;
  lane_states[self] = state;
  barrier();
  for (uint reach = (1u << params.lane_bits) >> 1; reach != 0u; reach >>= 1) {
    if (share.lane < reach) lane_states[self] = combine(lane_states[self], lane_states[self + reach]);
    barrier();
  }
  return lane_states[self - share.lane];
}

void main() {
  Share share = my_share();
  State state = fold_lanes(share, fold_own(share));
  if (!share.live) return;
  if (params.gathers == 0u) {
    finish(share, state);
  } else if (share.lane == 0u) {
    states[share.row * params.parts + share.part] = state;
  }
}
