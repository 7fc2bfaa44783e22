// Upsampling by linear interpolation along both axes.
#version 460
#include "ops/window/glsl/frame.glsl"

#if x_float
#define REAL NUMBER
#else
#define REAL float
#endif

layout(binding = 0) uniform Params {
  FRAME_MEMBERS
  REAL row_scale;
  REAL column_scale;
  REAL centre;  // The centre of an element: 0 with align_corners, and otherwise 0.5.
} params;

#include "ops/window/glsl/place.glsl"

// Two neighbouring input coordinates, and the weight of the second.
struct Pair {
  uint first;
  uint second;
  REAL weight;
};

Pair pair_of(Axis axis, uint at, REAL scale) {
  uint last = axis.inputs - 1u;
  REAL source = clamp((REAL(at) + params.centre) * scale - params.centre, REAL(0), REAL(last));
  uint first = min(uint(source), last);
  return Pair(first, min(first + 1u, last), source - REAL(first));
}

REAL blend(REAL a, REAL b, REAL weight) {
  precise REAL blended = (REAL(1) - weight) * a + weight * b;
  return blended;
}

REAL along_row(Place place, uint row, Pair columns) {
  return blend(REAL(input_at(place.origin, uvec3(columns.first, row, 0u))),
               REAL(input_at(place.origin, uvec3(columns.second, row, 0u))), columns.weight);
}

NUMBER compute(uint index) {
  Place place = place_of(index);
  Pair rows = pair_of(params.frame.rows, place.row, params.row_scale);
  Pair columns = pair_of(params.frame.columns, place.column, params.column_scale);
  REAL value = blend(along_row(place, rows.first, columns), along_row(place, rows.second, columns), rows.weight);
#if x_float
  return value;
#else
  return NUMBER(value + 0.5);
#endif
}

#include "ops/plan/glsl/each_element.glsl"
