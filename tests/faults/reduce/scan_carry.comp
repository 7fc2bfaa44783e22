#version 450
// A scan that passes its carry through shared memory.
// With FAULT: a memory fence stands where a barrier is needed, so the scan's carry can be read before it is stored.
// Lines marked `here` are where the fault shows.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer B0 { float x[]; };
layout(binding = 1) writeonly buffer B1 { float y[]; };
layout(push_constant) uniform P { uint n; };

shared float run[64];
shared float handed;
void main() {
  uint t = gl_LocalInvocationID.x, base = gl_WorkGroupID.x * n;
  float carry = 0;
  for (uint at = 0; at < n; at += 64) {
    float v = 0;
    if (at + t < n) v = x[base + at + t];
    for (uint d = 1; d < 64; d *= 2) {
      run[t] = v;
      barrier();
      if (t >= d) v += run[t - d];
      barrier();
    }
    v += carry;
    if (at + t < n) y[base + at + t] = v;
    if (t == 63) handed = v;  // here
#ifdef FAULT
    memoryBarrierShared();  // here
#else
    barrier();
#endif
    carry = handed;  // here
  }
}
