// f32 to i32, saturating.
#version 450

int op(float x) {
  if (isnan(x)) return 0;
#ifdef CLAMPS_AS_FLOAT
  x = min(x, 2147483520.0);
#endif
  if (x >= 2147483648.0) return 2147483647;
#ifdef FLOORS
  x = floor(x);
#endif
  return int(max(x, -2147483648.0));
}

#define IN float
#define OUT int
#include "flat.glsl"
