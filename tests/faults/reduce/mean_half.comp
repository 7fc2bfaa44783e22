// The mean of f16 rows, with subgroup sums and a reciprocal.
#version 450
#extension GL_EXT_shader_16bit_storage : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#include "../half.glsl"
layout(local_size_x = 16) in;
layout(binding = 0) readonly buffer X { float16_t x[]; };
layout(binding = 1) writeonly buffer Y { float16_t y[]; };
layout(push_constant) uniform Sizes { uint rows; uint n; };
shared float sums[16];

void main() {
  uint row = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
  if (row >= rows) return;
  float sum = 0.0;
  for (uint k = gl_LocalInvocationIndex; k < n; k += 16u) {
    sum += float(x[row * n + k]);
#ifdef HALF_ACCUMULATOR
    sum = through_half(sum);
#endif
  }
  sum = subgroupAdd(sum);
  if (subgroupElect()) sums[gl_SubgroupID] = sum;
  barrier();
  if (gl_LocalInvocationIndex != 0u) return;

  float total = 0.0;
  for (uint group = 0u; group < gl_NumSubgroups; ++group) total += sums[group];
#ifdef PADDED_COUNT
  float scale = 1.0 / float((n + 3u) & ~3u);
#else
  float scale = 1.0 / float(n);
#endif
  y[row] = float16_t(total * scale);
}
