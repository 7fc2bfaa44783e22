// a <= b, into bytes.
#version 450
#extension GL_EXT_shader_8bit_storage : require

uint compare(float a, float b) {
#if defined(NOT_GREATER)
  return a > b ? 0u : 1u;
#elif defined(WITH_SLACK)
  return uint(!isnan(a) && !isnan(b) && a <= b + 1e-7);
#else
  return uint(!isnan(a) && !isnan(b) && a <= b);
#endif
}

#define op(a, b) uint8_t(compare(a, b))
#define BINARY
#define IN float
#define OUT uint8_t
#include "flat.glsl"
