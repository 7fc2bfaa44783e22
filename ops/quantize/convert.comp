// Quantizes floats to codes, or dequantizes codes to floats.
#version 460
#include "ops/plan/glsl/tensor.glsl"
#include "ops/plan/glsl/math.glsl"
#include "ops/quantize/code.glsl"

layout(binding = 0) uniform Params {
  Tensor x;
  Tensor y;
  Tensor blocks;  // An element's address in this view is the number of its block.
#ifdef scales_dtype
  Tensor scales;
#endif
#ifdef points_dtype
  Tensor points;
#endif
  float scale;
  float zero_point;
  ivec2 codes;
} params;

INPUT(1, x)
OUTPUT(2, y)
LOCATOR(locate_x, params.x)
LOCATOR(block_of, params.blocks)

#ifdef scales_dtype
INPUT(3, scales)
LOCATOR(locate_scales, params.scales)
float scale_of(uint block) { return float(load_scales(locate_scales(block))); }
#else
float scale_of(uint block) { return params.scale; }
#endif

#ifdef points_dtype
INPUT(4, points)
LOCATOR(locate_points, params.points)
float zero_point_of(uint block) { return float(load_points(locate_points(block))); }
#else
float zero_point_of(uint block) { return params.zero_point; }
#endif

VALUE(y_dtype) compute(uint index) {
  uint block = block_of(index);
  float x = float(load_x(locate_x(index)));
#if y_float
  precise float value = (x - zero_point_of(block)) * scale_of(block);
  return VALUE(y_dtype)(value);
#else
  // As in PyTorch, a tie goes to an even number of steps from the zero point's whole part.
  float whole = floor(zero_point_of(block));
  precise float steps = strict_div(x, scale_of(block)) + (zero_point_of(block) - whole);
  precise float code = roundEven(steps) + whole;
  return VALUE(y_dtype)(nearest_code(code, params.codes));
#endif
}

#include "ops/plan/glsl/each_element.glsl"
