#version 450
// A row sum through a shared array that is indexed from 1.
// With FAULT: a shared array is indexed from 1 but was sized as if from 0, so its last index lies outside it.
// Lines marked `here` are where the fault shows.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer B0 { float x[]; };
layout(binding = 1) writeonly buffer B1 { float y[]; };
layout(push_constant) uniform P { uint n; };

#ifdef FAULT
shared float slot[64];  // here
#else
shared float slot[65];
#endif
void main() {
  uint t = gl_LocalInvocationID.x, base = gl_WorkGroupID.x * n;
  float s = 0;
  for (uint i = t; i < n; i += 64) s += x[base + i];
  slot[t + 1] = s;  // here
  barrier();
  if (t == 0) {
    s = 0;
    for (uint g = 0; g < min(n, 64); g++) s += slot[g + 1];  // here
    y[gl_WorkGroupID.x] = s;
  }
}
