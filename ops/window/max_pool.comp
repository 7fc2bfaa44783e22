// Finds the largest element of each window: the first one if several are equal, or the last NaN. With
// ALSO_INDICES, its index in the plane goes to a second output. With ONLY_INDICES, y holds that index.
#version 460
#include "ops/window/glsl/frame.glsl"
#include "ops/plan/glsl/float_bits.glsl"

layout(binding = 0) uniform Params {
  FRAME_MEMBERS
  NUMBER lowest;
#ifdef ALSO_INDICES
  Tensor indices;
#endif
} params;

#include "ops/window/glsl/place.glsl"

#ifdef ALSO_INDICES
OUTPUT(3, indices)
LOCATOR(locate_indices, params.indices)
#endif

struct Partial {
  NUMBER value;
  uint index;
};

Partial nothing() { return Partial(params.lowest, 0xffffffffu); }

Partial take(Place place, uvec3 at, uvec2 tap) {
  uint row = at.y;
#ifdef VOLUME
  row += place.tap_layer.x * params.frame.rows.inputs;
#endif
  return Partial(input_at(place.origin, at), row * params.frame.columns.inputs + at.x);
}

Partial merge(Partial a, Partial b) {
  bool wins = b.value > a.value || (b.value == a.value && b.index < a.index);
#if x_float
  wins = is_nan(a.value) ? is_nan(b.value) && b.index > a.index : is_nan(b.value) || wins;
#endif
  return Partial(wins ? b.value : a.value, wins ? b.index : a.index);
}

VALUE(y_dtype) finish(Place place, Partial best, uvec2 counts) {
#ifdef ALSO_INDICES
  store_indices(locate_indices(place.index), VALUE(indices_dtype)(int(best.index)));
#endif
#ifdef ONLY_INDICES
  return int(best.index);
#else
  return best.value;
#endif
}

#include "ops/window/glsl/fold.glsl"
