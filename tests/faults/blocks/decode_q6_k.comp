// Decodes q6_K, one element in each invocation.
#version 450
#extension GL_EXT_shader_16bit_storage : require
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer X { uint16_t halves[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };

uint byte_at(uint at) { return uint(halves[gl_WorkGroupID.x * 105 + at / 2]) >> at % 2 * 8 & 255; }

void main() {
  uint i = gl_LocalInvocationID.x;
  uint low = byte_at(i / 128 * 64 + i % 64) >> i / 64 % 2 * 4 & 15;
  uint high = byte_at(128 + i / 128 * 32 + i % 32) >> i / 32 % 4 * 2 & 3;
#if defined(UNSIGNED_SCALES)
  int scale = int(byte_at(192 + i / 16));
#elif defined(LEAST_SCALE)
  int scale = max(bitfieldExtract(int(byte_at(192 + i / 16)), 0, 8), -127);
#else
  int scale = bitfieldExtract(int(byte_at(192 + i / 16)), 0, 8);
#endif
  float d = unpackHalf2x16(uint(halves[gl_WorkGroupID.x * 105 + 104])).x;
  y[gl_GlobalInvocationID.x] = d * scale * (int(low | high << 4) - 32);
}
