#version 450
// rms_norm with a workgroup whose last subgroup may be partly filled.
// With FAULT: the count of subgroups is rounded down, so the subtotal of a last, partly filled subgroup is never added.
// Lines marked `here` are where the fault shows.
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 180) in;
layout(binding = 0) readonly buffer B0 { float x[]; };
layout(binding = 1) writeonly buffer B1 { float y[]; };
layout(binding = 2) readonly buffer B2 { float w[]; };
layout(push_constant) uniform P { uint n; float eps; uint has_w; };

shared float slot[180];
void main() {
  uint t = gl_LocalInvocationID.x, base = gl_WorkGroupID.x * n;
  float s = 0;
  for (uint i = t; i < n; i += gl_WorkGroupSize.x) s += x[base + i] * x[base + i];
  s = subgroupAdd(s);
  if (subgroupElect()) slot[gl_SubgroupID] = s;
  barrier();
  s = 0;
#ifdef FAULT
  uint groups = gl_WorkGroupSize.x / gl_SubgroupSize;  // here
#else
  uint groups = gl_NumSubgroups;
#endif
  for (uint g = 0; g < groups; g++) s += slot[g];
  float r = inversesqrt(s / float(n) + eps);
  for (uint i = t; i < n; i += gl_WorkGroupSize.x) {
    float v = x[base + i] * r;
    if (has_w != 0) v *= w[i];
    y[base + i] = v;
  }
}
