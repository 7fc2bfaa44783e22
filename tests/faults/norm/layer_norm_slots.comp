#version 450
// layer_norm that uses one shared array for both of its sums.
// With FAULT: the variance pass overwrites the shared subtotals while other subgroups may still be reading the mean's.
// Lines marked `here` are where the fault shows.
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer B0 { float x[]; };
layout(binding = 1) writeonly buffer B1 { float y[]; };
layout(binding = 2) readonly buffer B2 { float w[]; };
layout(binding = 3) readonly buffer B3 { float b[]; };
layout(push_constant) uniform P { uint n; float eps; uint has_w, has_b; };

shared float slot[256];
float total(float v) {
  v = subgroupAdd(v);
  if (subgroupElect()) slot[gl_SubgroupID] = v;  // here
  barrier();
  float s = 0;
  for (uint g = 0; g < gl_NumSubgroups; g++) s += slot[g];  // here
#ifdef FAULT
#else
  barrier();
#endif
  return s;
}
void main() {
  uint t = gl_LocalInvocationID.x, base = gl_WorkGroupID.x * n;
  float s = 0;
  for (uint i = t; i < n; i += 256) s += x[base + i];
  float mean = total(s) / float(n);
  s = 0;
  for (uint i = t; i < n; i += 256) { float d = x[base + i] - mean; s += d * d; }
  float r = inversesqrt(total(s) / float(n) + eps);
  for (uint i = t; i < n; i += 256) {
    float v = (x[base + i] - mean) * r;
    if (has_w != 0) v *= w[i];
    if (has_b != 0) v += b[i];
    y[base + i] = v;
  }
}
