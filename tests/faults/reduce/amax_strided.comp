// Each invocation takes the maximum of a row of a strided matrix.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Layout {
  uint rows, n;
  uint x_offset, row_stride, column_stride;
  uint y_offset, y_stride;
};

void main() {
  uint row = gl_GlobalInvocationID.x;
#ifndef UNGUARDED_ROWS
  if (row >= rows) return;
#endif
#if defined(STRIDE_FROM_SHAPE)
  uint start = x_offset + row * n;
#elif defined(IGNORED_OFFSET)
  uint start = row * row_stride;
#else
  uint start = x_offset + row * row_stride;
#endif

#if defined(STARTS_AT_ZERO)
  float top = 0.0;
#elif defined(STARTS_AT_LOWEST)
  float top = -3.4028234e38;
#else
  float top = x[start];
#endif
  for (uint k = 0u; k < n; ++k) {
    float value = x[start + k * column_stride];
#ifdef SWALLOWS_NAN
    if (value > top) top = value;
#else
    if (!isnan(top) && (isnan(value) || value > top)) top = value;
#endif
  }
  y[y_offset + row * y_stride] = top;
}
