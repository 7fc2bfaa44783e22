// Each invocation takes a row's variance by Welford's method.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint rows; uint n; float correction; };

void main() {
  uint row = gl_GlobalInvocationID.x;
  if (row >= rows) return;
  float mean = 0.0;
  float squares = 0.0;
  for (uint k = 0u; k < n; ++k) {
    float value = x[row * n + k];
#ifdef ONE_PASS
    mean += value;
    squares += value * value;
#else
    float delta = value - mean;
    mean += delta / float(k + 1u);
    squares += delta * (value - mean);
#endif
  }
#ifdef ONE_PASS
  squares = max(squares - mean * mean / float(n), 0.0);
#endif
#ifdef IGNORES_CORRECTION
  y[row] = squares / (float(n) - 1.0);
#else
  y[row] = squares / max(float(n) - correction, 0.0);
#endif
}
