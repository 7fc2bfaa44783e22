#version 450
// An RMS norm over the last dim, times a weight. Each invocation computes one row.

layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer Input { float x[]; };
layout(binding = 1) readonly buffer Weight { float weight[]; };
layout(binding = 2) writeonly buffer Output { float y[]; };
layout(push_constant) uniform Params {
  uint rows;
  uint cols;
  float eps;
};

void main() {
  if (gl_GlobalInvocationID.x >= rows) return;
  const uint row = gl_GlobalInvocationID.x * cols;
  float squares = 0.0;
  for (uint i = 0; i < cols; ++i) squares += x[row + i] * x[row + i];
  const float scale = inversesqrt(squares / cols + eps);
  for (uint i = 0; i < cols; ++i) y[row + i] = x[row + i] * scale * weight[i];
}
