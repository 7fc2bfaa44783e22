// Turns each block's least and greatest value into its scale and zero point.
#version 460
#include "ops/plan/glsl/tensor.glsl"
#include "ops/plan/glsl/math.glsl"
#include "ops/quantize/code.glsl"

layout(local_size_x = 128) in;

layout(binding = 0) uniform Params {
  Tensor scales;
  Tensor points;
  ivec2 codes;
  uint mapping;
  int middle;  // The zero point of a symmetric mapping.
  float least_scale;
} params;

OUTPUT(1, scales)
OUTPUT(2, points)
INPUT(3, least)
INPUT(4, greatest)
LOCATOR(locate_scales, params.scales)
LOCATOR(locate_points, params.points)

// As in choose.hpp.
const uint SYMMETRIC = 1u;
const uint NO_CLIPPING = 2u;
const uint FROM_NEARER_END = 3u;

void main() {
  uint block = workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  if (block >= params.scales.count) return;
  float low = nan_min(load_least(block), 0.0);
  float high = nan_max(load_greatest(block), 0.0);
  vec2 ends = vec2(params.codes);
  float count = float(uint(params.codes.y) - uint(params.codes.x));
  bool symmetric = params.mapping == SYMMETRIC || params.mapping == NO_CLIPPING;

  float scale = params.mapping == NO_CLIPPING ? nan_max(strict_div(low, ends.x), strict_div(high, ends.y))
                : symmetric                   ? strict_div(nan_max(-low, high), 0.5 * count)
                                              : strict_div(high - low, count);
  scale = nan_max(scale, params.least_scale);
  precise vec2 steps = vec2(strict_div(low, scale), strict_div(high, scale));
  bool from_top = params.mapping == FROM_NEARER_END && (ends.x + steps.x) + (ends.y + steps.y) <= 0.0;
  precise float point = from_top ? ends.y - steps.y : ends.x - roundEven(steps.x);
  store_scales(locate_scales(block), VALUE(scales_dtype)(scale));
  store_points(locate_points(block), VALUE(points_dtype)(symmetric ? params.middle : nearest_code(point, params.codes)));
}
