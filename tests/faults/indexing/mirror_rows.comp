// reflection_pad1d.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { int size, padded, before, count; };

void main() {
  int i = int(gl_GlobalInvocationID.x);
  if (i >= count) return;
  int at = abs(i % padded - before);
#ifdef REPEATS_THE_EDGE
  if (at >= size) at = 2 * size - 1 - at;
#else
  if (at >= size) at = 2 * size - 2 - at;
#endif
  y[i] = x[i / padded * size + at];
}
