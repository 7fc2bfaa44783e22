// Functions that meet the `strict` bounds of ops/numerics/arithmetic.hpp over their whole domain. The drivers'
// own functions do not. They exist for float and, if MATH_F64 is defined first, for double:
//   strict_div  strict_sqrt  strict_rsqrt  strict_exp  strict_log  nan_max  nan_min  is_nan  is_inf
// They treat zeros, infinities and NaN as IEEE 754 does, and may flush a subnormal operand or result. None
// needs fma to be fused, and the float ones need neither f64 nor int64.
#ifndef MATH_GLSL
#define MATH_GLSL

#include "ops/plan/glsl/float_bits.glsl"

// Three more steps of a polynomial in x.
#define HORNER(p, x, a, b, c) fma(fma(fma(p, x, a), x, b), x, c)

// Each series interpolates its function at the Chebyshev nodes of its range.
//   exp_series  (e^r - 1 - r) / r^2              for |r| <= 0.3467
//   log_series  (atanh(s) / s - 1 - z / 3) / z^2  for z = s^2 <= 0.02944

float exp_series(float r) {
  float p = fma(0.0013926204, r, 0.008363195);
  return HORNER(p, r, 0.041666556, 0.16666576, 0.5);
}

float log_series(float z) {
  return fma(fma(0.11524116, z, 0.14281118), z, 0.20000008);
}

#define fp float
#define fp2 vec2
#include "ops/plan/glsl/strict.glsl"
#undef fp
#undef fp2

#ifdef MATH_F64

double exp_series(double r) {
  double p = fma(2.0914707069612355e-09lf, r, 2.510524515390137e-08lf);
  p = HORNER(p, r, 2.7557273594799413e-07lf, 2.755725533255441e-06lf, 2.480158732558584e-05lf);
  p = HORNER(p, r, 0.00019841269874873975lf, 0.0013888888888883737lf, 0.00833333333332612lf);
  return HORNER(p, r, 0.04166666666666667lf, 0.1666666666666667lf, 0.5lf);
}

double log_series(double z) {
  double p = 0.06456804803238944lf;
  p = HORNER(p, z, 0.06642979043896603lf, 0.07692787388413638lf, 0.09090904123907029lf);
  return HORNER(p, z, 0.11111111135550344lf, 0.14285714285669254lf, 0.20000000000000012lf);
}

#define fp double
#define fp2 dvec2
#include "ops/plan/glsl/strict.glsl"
#undef fp
#undef fp2

#endif
#endif
