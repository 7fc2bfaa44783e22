// Computes d * (sum of code * x - 8 * sum of x) for each block.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "matvec.glsl"

float block_dot(uint w_block, uint x_block) {
  float products = 0.0;
  float total = 0.0;
  for (uint i = 0u; i < 32u; ++i) {
#ifdef ADJACENT_NIBBLES
    uint code = byte_at(w_block * 18u + 2u + i / 2u) >> i % 2u * 4u & 15u;
#else
    uint code = byte_at(w_block * 18u + 2u + i % 16u) >> i / 16u * 4u & 15u;
#endif
    float activation = x[x_block * 32u + i];
#ifdef HALF_ACTIVATIONS
    activation = through_half(activation);
#endif
    products += float(code_of(code, i)) * activation;
    total += activation;
  }
  float scale = half_at(w_block * 18u);
#ifdef UNSIGNED_SCALE
  scale = abs(scale);
#endif
  return scale * (products - 8.0 * total);
}
