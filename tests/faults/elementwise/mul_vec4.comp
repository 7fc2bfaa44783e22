// Four halves at a time, in a loop that strides by the grid, and then the remaining elements.
#version 450
#extension GL_EXT_shader_16bit_storage : require

layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer A4 { f16vec4 a4[]; };
layout(binding = 1) readonly buffer B4 { f16vec4 b4[]; };
layout(binding = 2) writeonly buffer C4 { f16vec4 c4[]; };
layout(binding = 3) readonly buffer A { float16_t a[]; };
layout(binding = 4) readonly buffer B { float16_t b[]; };
layout(binding = 5) writeonly buffer C { float16_t c[]; };
layout(push_constant) uniform Constants { uint n; };

void main() {
#ifdef WHOLE_LAST_VECTOR
  uint vectors = (n + 3) / 4;
#else
  uint vectors = n / 4;
#endif
  for (uint v = gl_GlobalInvocationID.x; v < vectors; v += gl_NumWorkGroups.x * gl_WorkGroupSize.x) {
    c4[v] = f16vec4(vec4(a4[v]) * vec4(b4[v]));
#ifdef ONE_PASS
    break;
#endif
  }
#ifndef DROPS_REMAINDER
  uint i = vectors * 4 + gl_GlobalInvocationID.x;
  if (i < n) c[i] = float16_t(float(a[i]) * float(b[i]));
#endif
}
