// Each invocation takes the softmax of f16 elements along any dim, with an online maximum and exp2.
#version 450
#extension GL_EXT_shader_16bit_storage : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float16_t x[]; };
layout(binding = 1) writeonly buffer Y { float16_t y[]; };
layout(push_constant) uniform Sizes { uint rows; uint n; uint inner; };
const float LOG2_E = 1.44269504;

void main() {
  uint row = gl_GlobalInvocationID.x;
  if (row >= rows) return;
#ifdef LAST_DIM_ONLY
  uint start = row * n;
  uint stride = 1u;
#else
  uint start = row / inner * n * inner + row % inner;
  uint stride = inner;
#endif

#ifdef STARTS_AT_INFINITY
  float top = uintBitsToFloat(0xff800000u);
#else
  float top = -1e30;
#endif
  float sum = 0.0;
  for (uint k = 0u; k < n; ++k) {
    float scaled = float(x[start + k * stride]) * LOG2_E;
    float next = max(top, scaled);
#ifndef NO_RESCALING
    sum *= exp2(top - next);
#endif
    sum += exp2(scaled - next);
    top = next;
  }
  float inverse = 1.0 / sum;
  for (uint k = 0u; k < n; ++k) {
    y[start + k * stride] = float16_t(exp2(float(x[start + k * stride]) * LOG2_E - top) * inverse);
  }
}
