// tanh from one exponential.
#version 450

float op(float x) {
#if defined(OVERFLOWS)
  return (exp(2.0 * x) - 1.0) / (exp(2.0 * x) + 1.0);
#elif defined(SATURATES_EARLY)
  return abs(x) > 5.0 ? sign(x) : 1.0 - 2.0 / (exp(2.0 * x) + 1.0);
#else
  return isnan(x) ? x : 1.0 - 2.0 / (exp(2.0 * x) + 1.0);
#endif
}

#define IN float
#define OUT float
#include "flat.glsl"
