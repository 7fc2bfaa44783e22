// Rounds each block of activations to bytes with an f16 scale, and sums the products of codes as integers.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "matvec.glsl"

float block_dot(uint w_block, uint x_block) {
  float largest = 0.0;
  for (uint i = 0u; i < 32u; ++i) {
#ifdef SIGNED_MAXIMUM
    largest = max(largest, x[x_block * 32u + i]);
#else
    largest = max(largest, abs(x[x_block * 32u + i]));
#endif
  }
  float scale = largest / 127.0;
#ifndef UNGUARDED_ZERO
  if (scale == 0.0) return 0.0;
#endif
  float products = 0.0;
  for (uint i = 0u; i < 32u; ++i) {
    int code = bitfieldExtract(int(code_of(byte_at(w_block * 34u + 2u + i), i)), 0, 8);
#ifdef SYMMETRIC_CODES
    code = max(code, -127);
#endif
    float quotient = x[x_block * 32u + i] / scale;
#ifdef TRUNCATES
    products += float(code) * trunc(quotient * 1.000001);
#elif defined(SIGNED_MAXIMUM)
    products += float(code) * clamp(round(quotient), -127.0, 127.0);
#else
    products += float(code) * round(quotient);
#endif
  }
  return half_at(w_block * 34u) * through_half(scale) * products;
}
