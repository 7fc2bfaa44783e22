// Max pooling with 32-bit indices.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(binding = 2) writeonly buffer Where { int where[]; };
layout(push_constant) uniform Pool { int w, h, out_w, out_h, kw, kh, sw, sh, pw, ph, dw, dh, count; };

void main() {
  int i = int(gl_GlobalInvocationID.x);
  if (i >= count) return;
  int base = i / (out_w * out_h) * w * h;
#ifdef STARTS_AT_ZERO
  float best = 0.0;
#elif defined(STARTS_AT_LOWEST_FINITE)
  float best = -3.402823466e38;
#else
  float best = uintBitsToFloat(0xff800000u);
#endif
  int best_index = -1;
  for (int ky = 0; ky < kh; ++ky) {
    int row = i / out_w % out_h * sh - ph + ky * dh;
    for (int kx = 0; kx < kw; ++kx) {
      int column = i % out_w * sw - pw + kx * dw;
      if (row < 0 || row >= h || column < 0 || column >= w) continue;
      int index = row * w + column;
      float value = x[base + index];
#ifdef LAST_OF_EQUALS
      bool better = value >= best;
#else
      bool better = value > best;
#endif
#ifndef SWALLOWS_NAN
      better = better || isnan(value);
#endif
      if (better || best_index < 0) best_index = index;
      if (better) best = value;
    }
  }
  y[i] = best;
  where[i] = best_index;
}
