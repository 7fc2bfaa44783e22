// Quantises activations to 8 bits, unless they are codes already, and writes the values that the codes stand for.
#version 460
#include "ops/plan/glsl/tensor.glsl"

#define Real VALUE(y_dtype)

layout(local_size_x = 128) in;

layout(binding = 0) uniform Params {
  Tensor x;
  Tensor scale;
  Tensor zero_point;
  uint row_length;
} params;

INPUT(1, x)
INPUT(2, scale)
INPUT(3, zero_point)
OUTPUT(4, y)
LOCATOR(locate_x, params.x)
LOCATOR(locate_scale, params.scale)
LOCATOR(locate_zero_point, params.zero_point)

void main() {
  uint index = workgroup_index() * 128u + gl_LocalInvocationIndex;
  if (index >= params.x.count) return;
  uint token = index / params.row_length;
  Real scale = Real(load_scale(locate_scale(token % params.scale.count)));
  Real zero_point = Real(load_zero_point(locate_zero_point(token % params.zero_point.count)));
  Real code = Real(load_x(locate_x(index)));
#if x_float
  code = clamp(roundEven(code / scale) + zero_point, Real(-128), Real(127));
#endif
  store_y(index, (code - zero_point) * scale);
}
