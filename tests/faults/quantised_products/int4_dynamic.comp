// ExecuTorch's 8da4w linear in f32. It sums the stored codes as integers, and then corrects for both offsets.
#version 460
#extension GL_EXT_shader_8bit_storage : require

layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer XScales { float x_scales[]; };
layout(binding = 2) readonly buffer XZeros { int8_t x_zeros[]; };
layout(binding = 3) readonly buffer W { uint8_t w[]; };
layout(binding = 4) readonly buffer Scales { float scales[]; };
layout(binding = 5) readonly buffer Bias { float bias[]; };
layout(binding = 6) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes {
  uint rows;
  uint k;
  uint group_size;
};

void main() {
  uint row = gl_GlobalInvocationID.x;
  if (row >= rows) return;
  uint token = gl_WorkGroupID.y;
  int zero = int(x_zeros[token]);
  float sum = bias[row];
  for (uint first = 0u; first < k; first += group_size) {
    int products = 0;
    int x_total = 0;
    int w_total = 0;
    for (uint i = first; i < first + group_size; ++i) {
      int code = int(w[(row * k + i) / 2u]) >> i % 2u * 4u & 15;
      int activation = int(clamp(round(x[token * k + i] / x_scales[token]), -1024.0, 1024.0)) + zero;
#ifndef NO_CLAMP
      activation = clamp(activation, -128, 127);
#endif
      products += code * activation;
      x_total += activation;
      w_total += code - 8;
    }
#ifdef IGNORED_ZERO_POINT
    w_total = 0;
#endif
    sum += float(products - 8 * x_total - zero * w_total) * (x_scales[token] * scales[first / group_size * rows + row]);
  }
  y[token * rows + row] = sum;
}
