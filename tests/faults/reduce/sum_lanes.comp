#version 450
// A row sum that is told the subgroup size by the host.
// With FAULT: the host tells the shader that a subgroup has at most 32 lanes, which is false on a device with only 64.
// Lines marked `here` are where the fault shows.
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 128) in;
layout(constant_id = 0) const uint LANES = 32;
layout(binding = 0) readonly buffer B0 { float x[]; };
layout(binding = 1) writeonly buffer B1 { float y[]; };
layout(push_constant) uniform P { uint n; };

shared float slot[128];
void main() {
  uint t = gl_LocalInvocationID.x, base = gl_WorkGroupID.x * n;
  float s = 0;
  for (uint i = t; i < n; i += 128) s += x[base + i];
  s = subgroupAdd(s);
#ifdef FAULT
  uint groups = 128 / LANES;  // here
  if (t % LANES == 0) slot[t / LANES] = s;  // here
#else
  uint groups = gl_NumSubgroups;
  if (subgroupElect()) slot[gl_SubgroupID] = s;
#endif
  barrier();
  if (t == 0) {
    s = 0;
    for (uint g = 0; g < groups; g++) s += slot[g];
    y[gl_WorkGroupID.x] = s;
  }
}
