// Converts f32 to bf16, rounding to nearest even.
#version 450
#extension GL_EXT_shader_16bit_storage : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 1) writeonly buffer Y { uint16_t y[]; };
layout(push_constant) uniform P { uint count; };

void main() {
  uint i = gl_GlobalInvocationID.x;
  if (i >= count) return;
  uint bits = x[i] + 0x7fffu + (x[i] >> 16 & 1u);
#if defined(TRUNCATED_NAN)
  if ((x[i] & 0x7fffffffu) > 0x7f800000u) bits = x[i];
#elif !defined(ROUNDED_NAN)
  if ((x[i] & 0x7fffffffu) > 0x7f800000u) bits = x[i] | 0x400000u;
#endif
  y[i] = uint16_t(bits >> 16);
}
