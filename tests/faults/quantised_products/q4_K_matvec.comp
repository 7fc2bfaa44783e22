// Computes d * sum of (scale * sum of code * x) - dmin * sum of (minimum * sum of x) for each block.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "matvec.glsl"

// The six bits of a group's scale, or with `first` 4 bytes further on, of its minimum.
uint six_bits(uint first, uint last, uint group, uint shift) {
  if (group < 4u) return byte_at(first + group) & 63u;
  uint low = byte_at(last + group - 4u) >> shift & 15u;
#ifdef LOST_SCALE_BIT
  return low | (byte_at(first + group - 4u) >> 6 & 1u) << 4;
#else
  return low | byte_at(first + group - 4u) >> 6 << 4;
#endif
}

float block_dot(uint w_block, uint x_block) {
  uint start = w_block * 144u;
  float scaled = 0.0;
  float minimums = 0.0;
  for (uint group = 0u; group < 8u; ++group) {
    float products = 0.0;
    float total = 0.0;
    for (uint i = 0u; i < 32u; ++i) {
      uint code = byte_at(start + 16u + group / 2u * 32u + i) >> group % 2u * 4u & 15u;
      float activation = x[x_block * 256u + group * 32u + i];
      products += float(code_of(code, i)) * activation;
      total += activation;
    }
    scaled += float(six_bits(start + 4u, start + 12u, group, 0u)) * products;
    minimums += float(six_bits(start + 8u, start + 12u, group, 4u)) * total;
  }
#ifdef IGNORED_MINIMUM
  minimums = 0.0;
#endif
  return half_at(start) * scaled - half_at(start + 2u) * minimums;
}
