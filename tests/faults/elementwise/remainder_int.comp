// remainder of i32, computed on magnitudes, since drivers differ on % of negative numbers.
#version 450

int op(int a, int b) {
#ifdef THROUGH_FLOAT
  return a - b * int(floor(float(a) / float(b)));
#endif
  int rest = int(uint(abs(a)) % max(uint(abs(b)), 1u));
  if (a < 0) rest = -rest;
#if defined(SIGN_OF_DIVIDEND)
  return rest;
#elif defined(ADJUSTS_ZERO)
  return (a < 0) != (b < 0) ? rest + b : rest;
#else
  return rest != 0 && (a < 0) != (b < 0) ? rest + b : rest;
#endif
}

#define BINARY
#define IN int
#define OUT int
#include "flat.glsl"
