// Each invocation looks for a true element in a row of floats.
#version 450
#extension GL_EXT_shader_8bit_storage : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { uint8_t y[]; };
layout(push_constant) uniform Sizes { uint rows; uint n; };

void main() {
  uint row = gl_GlobalInvocationID.x;
  if (row >= rows) return;
  bool found = false;
  for (uint k = 0u; k < n && !found; ++k) {
    float value = x[row * n + k];
#ifdef TRUNCATES
    found = isnan(value) || abs(value) >= 1.0;
#else
    found = isnan(value) || value != 0.0;
#endif
  }
  y[row] = uint8_t(found ? 1u : 0u);
}
