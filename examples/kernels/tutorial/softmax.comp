#version 450
// Softmax over the last dim, with one workgroup for each row. It has a bug, which docs/tutorial.md finds.

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { float x[]; };
layout(binding = 1) writeonly buffer Output { float y[]; };
layout(push_constant) uniform Sizes { uint cols; };

shared float partial[64];

float across_lanes(float value, bool take_max) {
  const uint lane = gl_LocalInvocationID.x;
  partial[lane] = value;
  barrier();
  for (uint reach = 32; reach > 0; reach /= 2) {
    if (lane < reach) {
      const float other = partial[lane + reach];
      partial[lane] = take_max ? max(partial[lane], other) : partial[lane] + other;
    }
    barrier();
  }
  value = partial[0];
  barrier();
  return value;
}

void main() {
  const uint lane = gl_LocalInvocationID.x;
  const uint row = gl_WorkGroupID.x * cols;

  float peak = 0.0;
  for (uint i = lane; i < cols; i += 64) peak = max(peak, x[row + i]);
  peak = across_lanes(peak, true);

  float sum = 0.0;
  for (uint i = lane; i < cols; i += 64) sum += exp(x[row + i] - peak);
  sum = across_lanes(sum, false);

  for (uint i = lane; i < cols; i += 64) y[row + i] = exp(x[row + i] - peak) / sum;
}
