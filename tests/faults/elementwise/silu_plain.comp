// silu, by the textbook formula.
#version 450

float op(float x) {
#if defined(POSITIVE_EXPONENT)
  return x * exp(x) / (1.0 + exp(x));
#elif defined(CLAMPS_EXPONENT)
  return x / (1.0 + exp(min(-x, 20.0)));
#else
  return x / (1.0 + exp(-x));
#endif
}

#define IN float
#define OUT float
#include "flat.glsl"
