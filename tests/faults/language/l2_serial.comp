// One invocation for each row.
#version 450
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint rows; uint width; float eps; };

void main() {
  uint row = gl_GlobalInvocationID.x;
  if (row >= rows) return;
  float total = 0.0;
  for (uint column = 0u; column < width; ++column) total += x[row * width + column] * x[row * width + column];
#ifdef EPS_ON_THE_SQUARE
  float scale = inversesqrt(total < eps ? eps : total);
#else
  float size = sqrt(total);
  float scale = 1.0 / (size < eps ? eps : size);
#endif
  for (uint column = 0u; column < width; ++column) y[row * width + column] = x[row * width + column] * scale;
}
