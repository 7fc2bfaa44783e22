// batch_norm with running statistics, which are broadcast to x as the weight and bias are.
#version 460
#include "ops/rows/glsl/real.glsl"

layout(binding = 0) uniform Params {
  Tensor x;
  Tensor y;
  Tensor weight;
  Tensor bias;
  Tensor mean;
  Tensor variance;
  Real eps;
} params;

INPUT(1, x)
OUTPUT(2, y)
#define AFFINE_SLOT 3
#include "ops/norm/affine.glsl"
INPUT(5, mean)
INPUT(6, variance)
LOCATOR(locate_x, params.x)
LOCATOR(locate_mean, params.mean)
LOCATOR(locate_variance, params.variance)

VALUE(y_dtype) compute(uint index) {
  precise Real deviation = Real(load_x(locate_x(index))) - Real(load_mean(locate_mean(index)));
  return affine(deviation * strict_rsqrt(Real(load_variance(locate_variance(index))) + params.eps), index);
}

#include "ops/plan/glsl/each_element.glsl"
