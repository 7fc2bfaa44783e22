// Adaptive average pooling, with a workgroup for each output element.
#version 450
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uvec2 from, to; };

shared float sums[32];

void main() {
  uvec2 at = gl_WorkGroupID.xy;
  uvec2 start = at * from / to;
#ifdef END_ROUNDED_DOWN
  uvec2 size = max((at + 1) * from / to - start, 1);
#else
  uvec2 size = ((at + 1) * from + to - 1) / to - start;
#endif
  uint count = size.x * size.y;
#ifdef LOST_REMAINDER
  if (count > 1024) count -= count % 32;
#endif
  uint lane = gl_LocalInvocationID.x;
  float sum = 0.0;
  for (uint k = lane; k < count; k += 32) {
    sum += x[(gl_WorkGroupID.z * from.y + start.y + k / size.x) * from.x + start.x + k % size.x];
  }
  sums[lane] = sum;
  barrier();
  if (lane != 0) return;
  for (uint other = 1; other < 32; ++other) sum += sums[other];
  y[(gl_WorkGroupID.z * to.y + at.y) * to.x + at.x] = sum / float(size.y) / float(size.x);
}
