// gelu, with formula 7.1.26 of Abramowitz and Stegun for erf.
#version 450

float erf(float x) {
#ifdef THREE_TERMS
  float t = 1.0 / (1.0 + 0.47047 * abs(x));
  float series = t * (0.3480242 + t * (-0.0958798 + t * 0.7478556));
#else
  float t = 1.0 / (1.0 + 0.3275911 * abs(x));
  float series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
#endif
  return sign(x) * (1.0 - series * exp(-x * x));
}

float op(float x) {
#ifdef TANH_FORM
  return x / (1.0 + exp(-1.5957691216 * (x + 0.044715 * x * x * x)));
#else
  return 0.5 * x * (1.0 + erf(x * 0.70710678118));
#endif
}

#define IN float
#define OUT float
#include "flat.glsl"
