// Nearest-neighbour resizing, with the scales from the host.
#version 450
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Resize {
  ivec2 from, to;
  vec2 scale;
  int count;
} resize;

void main() {
  int i = int(gl_GlobalInvocationID.x);
  if (i >= resize.count) return;
#if defined(IGNORES_SCALES)
  vec2 scale = vec2(resize.from) / vec2(resize.to);
#elif defined(INEXACT_QUOTIENT)
  vec2 scale = uintBitsToFloat(floatBitsToUint(resize.scale) - 1u);
#else
  vec2 scale = resize.scale;
#endif
  ivec2 at = min(ivec2(vec2(i % resize.to.x, i / resize.to.x % resize.to.y) * scale), resize.from - 1);
  y[i] = x[(i / (resize.to.x * resize.to.y) * resize.from.y + at.y) * resize.from.x + at.x];
}
