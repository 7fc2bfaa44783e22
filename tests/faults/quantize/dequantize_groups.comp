// Dequantizes i8 codes with a scale and a zero point for each group, as one fused multiply-add.
#version 450
#extension GL_EXT_shader_8bit_storage : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Codes { int8_t codes[]; };
layout(binding = 1) readonly buffer Scales { float scales[]; };
layout(binding = 2) readonly buffer Points { int points[]; };
layout(binding = 3) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint count; uint group_size; };

void main() {
  uint at = gl_GlobalInvocationID.x;
  if (at >= count) return;
#ifdef GROUP_OF_THE_QUAD
  uint group = (at & ~3u) / group_size;
#else
  uint group = at / group_size;
#endif
#ifdef WRAPS_THE_DIFFERENCE
  y[at] = float(bitfieldExtract(int(codes[at]) - points[group], 0, 8)) * scales[group];
#else
  y[at] = fma(float(int(codes[at])), scales[group], -float(points[group]) * scales[group]);
#endif
}
