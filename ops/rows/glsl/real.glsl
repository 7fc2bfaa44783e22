// `Real` is the float type in which a shader computes: double if the host defines MATH_F64.
#include "ops/plan/glsl/tensor.glsl"
#include "ops/plan/glsl/math.glsl"

#ifdef MATH_F64
#define Real double
#else
#define Real float
#endif
