// Rotates pairs of elements of the last dim. Each invocation computes one element, from angles that it
// derives from the token's position or, with TABLES, from given cosines and sines.
#version 460
#include "ops/plan/glsl/tensor.glsl"
#include "ops/plan/glsl/math.glsl"

layout(binding = 0) uniform Params {
  Tensor x;
  Tensor y;
#ifdef TABLES
  Tensor cosines;  // Broadcast to x, except in the last dim.
  Tensor sines;
  uint table_width;
#else
  Tensor positions;  // One for each token.
  Tensor factors;
  uvec4 sections;
  uint section_kind;
  uint section_stride;
  uint heads;
  uint has_factors;
  float log_ratio;  // The logarithm of the ratio of one pair's frequency to the one before it.
  float freq_scale;
  float ext_factor;
  float ramp_start;
  float ramp_length;
  float magnitude;
  float direction;
#endif
  uint width;
  uint first;
  uint pairs;
  uint adjacent;
} params;

INPUT(1, x)
OUTPUT(2, y)
LOCATOR(locate_x, params.x)

#ifdef TABLES

INPUT(3, cosines)
INPUT(4, sines)
LOCATOR(locate_cosines, params.cosines)
LOCATOR(locate_sines, params.sines)

vec2 cosine_and_sine(uint row, uint pair, uint element) {
  uint index = row * params.table_width + (params.table_width == params.pairs ? pair : element);
  return vec2(float(load_cosines(locate_cosines(index))), float(load_sines(locate_sines(index))));
}

#else

#include "ops/elementwise/glsl/series.glsl"

INPUT(3, positions)
INPUT(4, factors)
LOCATOR(locate_positions, params.positions)
LOCATOR(locate_factors, params.factors)

const uint NO_SECTIONS = 0u;
const uint INTERLEAVED = 2u;
const uint RESTARTING = 3u;

// Which of a token's positions the pair uses, and the number of its frequency.
uvec2 section_and_step(uint pair) {
  if (params.section_kind == NO_SECTIONS) return uvec2(0u, pair);
  uvec4 sizes = params.sections;
  uint place = pair % (sizes.x + sizes.y + sizes.z + sizes.w);
  if (params.section_kind == INTERLEAVED) return uvec2(place / 3u < sizes[place % 3u] ? place % 3u : 3u, pair);
  uint section = 0u;
  [[unroll]] for (uint earlier = 0u; earlier < 3u; ++earlier) {
    if (section != earlier || place < sizes[earlier]) continue;
    place -= sizes[earlier];
    ++section;
  }
  return uvec2(section, params.section_kind == RESTARTING ? place : pair);
}

// Reducing the angle loses about one ULP of it, which is less than the error that it already has.
vec2 unit_vector(float angle) {
  precise float quarters = roundEven(angle * 0.63661977);
  precise float rest = angle - quarters * 1.5703125 - quarters * 4.8382679e-4;
  float r = clamp(rest, -0.8, 0.8);
  precise float z = r * r;
  precise vec2 near = vec2(1.0 - fma(0.5, z, -z * z * cos_series(z)), fma(r * z, sin_series(z), r));
  uint quadrant = uint(int(clamp(quarters, -1e9, 1e9)));
  vec2 turned = (quadrant & 1u) == 0u ? near : vec2(-near.y, near.x);
  return !is_finite(angle) ? vec2(FLOAT_NAN) : (quadrant & 2u) == 0u ? turned : -turned;
}

vec2 cosine_and_sine(uint row, uint pair, uint element) {
  uvec2 source = section_and_step(pair);
  float position = float(load_positions(locate_positions(row / params.heads) + source.x * params.section_stride));
  precise float plain = position * strict_exp(float(source.y) * params.log_ratio);
  if (params.has_factors != 0u) plain = strict_div(plain, float(load_factors(locate_factors(pair))));
  precise float angle = params.freq_scale * plain;
  if (params.ext_factor != 0.0) {
    precise float share =
        (1.0 - clamp(strict_div(float(pair) - params.ramp_start, params.ramp_length), 0.0, 1.0)) * params.ext_factor;
    angle = angle * (1.0 - share) + plain * share;
  }
  return unit_vector(angle) * vec2(params.magnitude, params.magnitude * params.direction);
}

#endif

VALUE(y_dtype) compute(uint index) {
  float own = load_x(locate_x(index));
  uint row = index / params.width;
  uint element = index - row * params.width - params.first;
  if (element >= 2u * params.pairs) return VALUE(y_dtype)(own);

  bool adjacent = params.adjacent != 0u;
  bool second = adjacent ? (element & 1u) != 0u : element >= params.pairs;
  uint pair = adjacent ? element / 2u : second ? element - params.pairs : element;
  uint gap = adjacent ? 1u : params.pairs;
  float other = load_x(locate_x(second ? index - gap : index + gap));
  vec2 turn = cosine_and_sine(row, pair, element);
  precise float result = own * turn.x + (second ? other : -other) * turn.y;
  return VALUE(y_dtype)(result);
}

#include "ops/plan/glsl/each_element.glsl"
