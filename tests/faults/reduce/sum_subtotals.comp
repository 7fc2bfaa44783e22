#version 450
// A row sum through subgroup subtotals in shared memory.
// With FAULT: the first threads clear the shared subtotals with no barrier before other subgroups store theirs.
// Lines marked `here` are where the fault shows.
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer B0 { float x[]; };
layout(binding = 1) writeonly buffer B1 { float y[]; };
layout(push_constant) uniform P { uint n; };

shared float slot[32];
void main() {
  uint t = gl_LocalInvocationID.x, base = gl_WorkGroupID.x * n;
  if (t < 32) slot[t] = 0;  // here
#ifdef FAULT
#else
  barrier();
#endif
  float s = 0;
  for (uint i = t; i < n; i += 128) s += x[base + i];
  s = subgroupAdd(s);
  if (subgroupElect()) slot[gl_SubgroupID] = s;  // here
  barrier();
  if (t == 0) {
    float all_ = 0;
    for (uint g = 0; g < 32; g++) all_ += slot[g];
    y[gl_WorkGroupID.x] = all_;
  }
}
