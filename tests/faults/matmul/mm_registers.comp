#version 450
// A matrix product with a local array of accumulators.
// With FAULT: a local array of accumulators is added to without first being cleared.
// Lines marked `here` are where the fault shows.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) readonly buffer B0 { float a[]; };
layout(binding = 1) readonly buffer B1 { float b[]; };
layout(binding = 2) buffer B2 { float c[]; };
layout(push_constant) uniform P { uint M, N, K; };

void main() {
  uint col = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
  if (row >= M || col >= N) return;
  float part[4];  // here
#ifdef FAULT
#else
  for (uint j = 0; j < 4; j++) part[j] = 0;
#endif
  for (uint at = 0; at < K; at += 4)
    for (uint j = 0; j < 4; j++)
      if (at + j < K) part[j] += a[row * K + at + j] * b[(at + j) * N + col];  // here
  c[row * N + col] = part[0] + part[1] + part[2] + part[3];  // here
}
