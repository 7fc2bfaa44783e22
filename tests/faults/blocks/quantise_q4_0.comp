// Quantises to q4_0. Each invocation makes one block.
#version 450
#extension GL_EXT_shader_16bit_storage : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { uint16_t halves[]; };
layout(push_constant) uniform P { uint blocks; };

uint code_of(float scaled) {
#if defined(ROUNDS_DOWN)
  return min(uint(max(scaled + 8.0, 0.0)), 15);
#elif defined(NO_CLAMP)
  return uint(scaled + 8.5) & 15;
#else
  return min(uint(scaled + 8.5), 15);
#endif
}

void main() {
  uint block = gl_GlobalInvocationID.x;
  if (block >= blocks) return;
  float extreme = 0;
#ifdef MISSED_LAST_ELEMENT
  const uint searched = 31;
#else
  const uint searched = 32;
#endif
  for (uint i = 0; i < searched; ++i) {
    if (abs(x[block * 32 + i]) > abs(extreme)) extreme = x[block * 32 + i];
  }
#ifdef POSITIVE_SCALE
  float d = abs(extreme) / 8;
#else
  float d = extreme / -8;
#endif
  float inverse = abs(d) > 1e-30 ? 1 / d : 0;
  halves[block * 9] = uint16_t(packHalf2x16(vec2(d, 0)));
  for (uint pair = 0; pair < 8; ++pair) {
    uint bits = 0;
    for (uint i = 0; i < 4; ++i) {
      bits |= code_of(clamp(x[block * 32 + pair * 2 + i / 2 + i % 2 * 16] * inverse, -8.0, 8.0)) << i * 4;
    }
    halves[block * 9 + 1 + pair] = uint16_t(bits);
  }
}
