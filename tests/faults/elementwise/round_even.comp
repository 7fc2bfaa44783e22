// round, with ties to even.
#version 450

float op(float x) {
#if defined(TIES_AWAY)
  return abs(x - trunc(x)) == 0.5 ? trunc(x) + sign(x) : roundEven(x);
#elif defined(ADDS_A_CONSTANT)
  precise float shifted = x + 12582912.0 - 12582912.0;
  return shifted;
#else
  return roundEven(x);
#endif
}

#define IN float
#define OUT float
#include "flat.glsl"
