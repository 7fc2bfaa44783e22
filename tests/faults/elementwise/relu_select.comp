// relu by a comparison, which lets NaN through.
#version 450

float op(float x) {
#ifdef SWALLOWS_NAN
  return x > 0.0 ? x : 0.0;
#else
  return isnan(x) || x > 0.0 ? x : 0.0;
#endif
}

#define IN float
#define OUT float
#include "flat.glsl"
