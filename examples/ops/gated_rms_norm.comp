// One invocation for each row.
#version 450
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Weight { float weight[]; };
layout(binding = 2) readonly buffer Gate { float gate[]; };
layout(binding = 3) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint rows; uint width; uint has_gate; float eps; float offset; };

void main() {
  if (gl_GlobalInvocationID.x >= rows) return;
  uint first = gl_GlobalInvocationID.x * width;
  float squares = 0.0;
  for (uint column = 0u; column < width; ++column) squares += x[first + column] * x[first + column];
  float scale = inversesqrt(squares / float(width) + eps);
  for (uint column = 0u; column < width; ++column) {
    float value = x[first + column] * scale * (weight[column] + offset);
    if (has_gate != 0u) value *= gate[first + column] / (1.0 + exp(-gate[first + column]));
    y[first + column] = value;
  }
}
