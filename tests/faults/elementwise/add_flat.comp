// One invocation per element, on a grid folded into two dims.
#version 450
#include "../half.glsl"

layout(local_size_x = 64) in;
layout(binding = 0) buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) buffer Out { float result[]; };
layout(push_constant) uniform Constants { uint count; float alpha; };

void main() {
#ifdef ONE_ROW_OF_GROUPS
  uint i = gl_GlobalInvocationID.x;
#else
  uint i = gl_GlobalInvocationID.y * gl_NumWorkGroups.x * 64 + gl_GlobalInvocationID.x;
#endif
#ifdef ONE_PAST_END
  if (i > count) return;
#else
  if (i >= count) return;
#endif

#if defined(IGNORES_ALPHA)
  result[i] = a[i] + b[i];
#elif defined(ADDS_IN_PLACE)
  a[i] += alpha * b[i];
  result[i] = a[i];
#elif defined(ACCUMULATES)
  result[i] += a[i] + alpha * b[i];
#elif defined(HALF_OPERANDS)
  vec2 operands = vec2(through_half(a[i]), through_half(b[i]));
  result[i] = operands.x + alpha * operands.y;
#else
  result[i] = a[i] + alpha * b[i];
#endif
}
