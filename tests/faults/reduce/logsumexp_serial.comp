// Each invocation takes a row's logsumexp in two passes.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint rows; uint n; };

void main() {
  uint row = gl_GlobalInvocationID.x;
  if (row >= rows) return;
  float top = x[row * n];
  bool any_nan = false;
  for (uint k = 0u; k < n; ++k) {
    top = max(top, x[row * n + k]);
    any_nan = any_nan || isnan(x[row * n + k]);
  }
#ifndef INFINITE_MAXIMUM
  if (any_nan || isinf(top)) {
    y[row] = any_nan ? uintBitsToFloat(0x7fc00000u) : top;
    return;
  }
#endif
#ifdef NO_SHIFT
  top = 0.0;
#endif
  float sum = 0.0;
  for (uint k = 0u; k < n; ++k) sum += exp(x[row * n + k] - top);
  y[row] = top + log(sum);
}
