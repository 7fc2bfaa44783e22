// Interpolates each plane at the positions of a grid, in which -1 and 1 are the ends of an axis.
#version 460
#include "ops/window/glsl/frame.glsl"
#include "ops/plan/glsl/float_bits.glsl"

const uint kNearest = 1u;
const uint kBicubic = 2u;

const uint kZeros = 0u;
const uint kReflection = 2u;

layout(binding = 0) uniform Params {
  FRAME_MEMBERS
  Tensor grid;  // The x of the position of each output element.
  uint y_stride;  // From that x to its y.
  uint interpolation;
  uint padding;
  uint aligned;
} params;

#include "ops/window/glsl/place.glsl"

INPUT(3, grid)
LOCATOR(locate_grid, params.grid)

bool is_even(NUMBER whole) { return floor(NUMBER(0.5) * whole) == NUMBER(0.5) * whole; }

// How far the ends of an axis are from the centres of its first and last elements.
NUMBER margin() { return params.aligned != 0u ? NUMBER(0) : NUMBER(0.5); }

NUMBER padded(NUMBER at, uint size) {
  NUMBER last = NUMBER(size - 1u);
  if (params.padding == kReflection && size > 1u) {
    NUMBER span = last + NUMBER(2) * margin();
    NUMBER away = abs(at + margin());
    NUMBER flips = floor(away / span);
    precise NUMBER rest = away - flips * span;
    at = (is_even(flips) ? rest : span - rest) - margin();
  }
  return params.padding == kZeros ? at : clamp(at, NUMBER(0), last);
}

// The limits keep every later step finite. They change no result that the reference constrains.
NUMBER coordinate_of(NUMBER position, uint size) {
  NUMBER limit = two_to(digits_of(position), position);
  position = is_nan(position) ? NUMBER(0) : clamp(position, -limit, limit);
  precise NUMBER at = (position + NUMBER(1)) * NUMBER(0.5) * NUMBER(size - params.aligned) - margin();
  if (params.padding != kReflection) at = clamp(at, NUMBER(-4), NUMBER(size) + NUMBER(3));
  if (params.interpolation != kBicubic) at = padded(at, size);
  if (params.interpolation != kNearest) return at;
  NUMBER below = floor(at);
  precise NUMBER middle = below + NUMBER(0.5);
  return below + NUMBER(at > middle || (at == middle && !is_even(below)));
}

NUMBER weight_at(NUMBER distance) {
  const NUMBER sharpness = NUMBER(-0.75);
  NUMBER d = abs(distance);
  if (params.interpolation != kBicubic) return NUMBER(1) - d;
  if (d <= NUMBER(1)) return ((sharpness + NUMBER(2)) * d - (sharpness + NUMBER(3))) * d * d + NUMBER(1);
  return sharpness * (d - NUMBER(1)) * (d - NUMBER(2)) * (d - NUMBER(2));
}

NUMBER compute(uint index) {
  Place place = place_of(index);
  uvec2 size = uvec2(params.frame.columns.inputs, params.frame.rows.inputs);
  uint position = locate_grid(index);
  NUMBER x = coordinate_of(load_grid(position), size.x);
  NUMBER y = coordinate_of(load_grid(position + params.y_stride), size.y);
  uint taps = params.interpolation == kNearest ? 1u : params.interpolation == kBicubic ? 4u : 2u;
  NUMBER before = NUMBER(taps / 4u);
  NUMBER total = NUMBER(0);
  [[dont_unroll]] for (uint tap = 0u; tap < taps * taps; ++tap) {
    precise NUMBER column = floor(x) + (NUMBER(tap % taps) - before);
    precise NUMBER row = floor(y) + (NUMBER(tap / taps) - before);
    // A negative coordinate wraps to a large one.
    uvec2 at = uvec2(int(padded(column, size.x)), int(padded(row, size.y)));
    if (any(greaterThanEqual(at, size))) continue;
    total += weight_at(x - column) * weight_at(y - row) * input_at(place.origin, uvec3(at, 0u));
  }
  return total;
}

#include "ops/plan/glsl/each_element.glsl"
