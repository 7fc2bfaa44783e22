#version 450
// Each workgroup is one subgroup, and sums one part of x.
#extension GL_KHR_shader_subgroup_arithmetic : require

layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer Input { float x[]; };
layout(binding = 1) writeonly buffer Output { float sums[]; };
layout(push_constant) uniform Sizes { uint count; };

void main() {
  float sum = 0.0;
  for (uint i = gl_GlobalInvocationID.x; i < count; i += gl_NumWorkGroups.x * gl_WorkGroupSize.x) sum += x[i];
  sum = subgroupAdd(sum);
  if (subgroupElect()) sums[gl_WorkGroupID.x] = sum;
}
