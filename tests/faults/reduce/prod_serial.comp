// Each invocation multiplies a row, from its end.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint rows; uint n; };

void main() {
  uint row = gl_GlobalInvocationID.x;
  if (row >= rows) return;
  float product = 1.0;
  for (uint k = n; k > 0u; --k) {
    product *= x[row * n + k - 1u];
#ifdef STOPS_AT_ZERO
    if (product == 0.0) break;
#endif
  }
  y[row] = product;
}
