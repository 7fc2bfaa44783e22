// The driver's pow on the base's magnitude, with the signs and special values around it.
#version 450

float op(float x, float y) {
#ifndef ZERO_TO_ZERO
  if (y == 0.0) return 1.0;
#endif
  if (x == 1.0 || (x == -1.0 && isinf(y))) return 1.0;
  if (isnan(x) || isnan(y)) return x + y;
  if (x < 0.0 && !isinf(x) && y != floor(y)) return uintBitsToFloat(0x7fc00000u);
  // A subnormal counts as zero: lavapipe 22.3 gives -127 for the log2 of any.
  bool extreme = abs(x) < 1.17549435e-38 || isinf(x) || isinf(y);
  float size = !extreme ? pow(abs(x), y) : (abs(x) > 1.0) == (y > 0.0) ? uintBitsToFloat(0x7f800000u) : 0.0;
#ifdef LOSES_SIGN
  return size;
#else
  return floatBitsToInt(x) < 0 && fract(abs(y) * 0.5) == 0.5 ? -size : size;
#endif
}

#define BINARY
#define IN float
#define OUT float
#include "flat.glsl"
