#version 450
// A tiled matrix product.
// With FAULT: tile loads read the buffers before the bounds test, and the stray values are thrown away afterwards.
// Lines marked `here` are where the fault shows.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) readonly buffer B0 { float a[]; };
layout(binding = 1) readonly buffer B1 { float b[]; };
layout(binding = 2) buffer B2 { float c[]; };
layout(push_constant) uniform P { uint M, N, K; };

shared float ta[8][8], tb[8][8];
void main() {
  uint u = gl_LocalInvocationID.x, v = gl_LocalInvocationID.y;
  uint col = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
  float s = 0;
  for (uint at = 0; at < K; at += 8) {
    bool in_a = row < M && at + u < K, in_b = col < N && at + v < K;
    float p = 0, q = 0;
#ifdef FAULT
    p = a[row * K + at + u];  // here
    q = b[(at + v) * N + col];  // here
#else
    if (in_a) p = a[row * K + at + u];
    if (in_b) q = b[(at + v) * N + col];
#endif
    ta[v][u] = in_a ? p : 0.0;
    tb[v][u] = in_b ? q : 0.0;
    barrier();
    for (uint i = 0; i < 8; i++) s += ta[v][i] * tb[i][u];
    barrier();
  }
  if (row < M && col < N) c[row * N + col] = s;
}
