// Each invocation sums a row of i32, wrapping.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { int x[]; };
layout(binding = 1) writeonly buffer Y { int y[]; };
layout(push_constant) uniform Sizes { uint rows; uint n; };

void main() {
  uint row = gl_GlobalInvocationID.x;
  if (row >= rows) return;
#ifdef THROUGH_FLOAT
  float sum = 0.0;
#else
  int sum = 0;
#endif
  for (uint k = 0u; k < n; ++k) sum += x[row * n + k];
  y[row] = int(sum);
}
