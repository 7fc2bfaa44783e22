// Decodes q4_K. Each invocation decodes one sub-block of 32 elements.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { uint words[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform P { uint sub_blocks; };

uint block;
uint byte_at(uint at) { return words[block * 36 + at / 4] >> at % 4 * 8 & 255; }

void main() {
  uint index = gl_GlobalInvocationID.x;
  if (index >= sub_blocks) return;
  block = index / 8;
  uint sub = index % 8;
  uint scale, minimum;
  if (sub < 4) {
    scale = byte_at(4 + sub) & 63;
    minimum = byte_at(8 + sub) & 63;
  } else {
    scale = byte_at(8 + sub) & 15;
    minimum = byte_at(8 + sub) >> 4;
#ifndef LOST_SCALE_BITS
    scale |= byte_at(sub) >> 6 << 4;
#endif
#ifdef WRONG_MINIMUM_BITS
    minimum |= byte_at(sub) >> 6 << 4;
#else
    minimum |= byte_at(4 + sub) >> 6 << 4;
#endif
  }
#ifdef IGNORED_MINIMUM
  minimum = 0;
#endif
  vec2 d = unpackHalf2x16(words[block * 36]);
  for (uint i = 0; i < 32; ++i) {
#ifdef SWAPPED_NIBBLES
    uint shift = 4 - sub % 2 * 4;
#else
    uint shift = sub % 2 * 4;
#endif
    y[index * 32 + i] = d.x * scale * (byte_at(16 + sub / 2 * 32 + i) >> shift & 15) - d.y * minimum;
  }
}
