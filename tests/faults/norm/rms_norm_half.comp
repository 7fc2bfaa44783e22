// Each invocation normalises a row of f16 by its root mean square.
#version 450
#extension GL_EXT_shader_16bit_storage : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float16_t x[]; };
layout(binding = 1) writeonly buffer Y { float16_t y[]; };
layout(binding = 2) readonly buffer Weight { float16_t weight[]; };
layout(push_constant) uniform Sizes { uint rows; uint n; float eps; uint has_weight; };

void main() {
  uint row = gl_GlobalInvocationID.x;
  if (row >= rows) return;
  float squares = 0.0;
  for (uint k = 0u; k < n; ++k) {
    float square = float(x[row * n + k]) * float(x[row * n + k]);
#ifdef SQUARES_OVERFLOW
    if (square > 65504.0) square = uintBitsToFloat(0x7f800000u);
#endif
    squares += square;
  }
#ifdef EPS_BEFORE_MEAN
  float scale = inversesqrt((squares + eps) / float(n));
#else
  float scale = inversesqrt(squares / float(n) + eps);
#endif
#ifdef WHOLE_QUADS
  uint written = n < 4u ? n : n & ~3u;
#else
  uint written = n;
#endif
  for (uint k = 0u; k < written; ++k) {
    y[row * n + k] = float16_t(float(x[row * n + k]) * (has_weight != 0u ? scale * float(weight[k]) : scale));
  }
}
