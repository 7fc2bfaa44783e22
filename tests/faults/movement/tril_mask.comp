// Keeps the lower triangle of each matrix.
#version 450
layout(local_size_x = 256) in;
layout(binding = 0) buffer In { float a[]; };
layout(binding = 1) writeonly buffer Out { float b[]; };
layout(binding = 2) uniform Shape { int rows, columns, total, diagonal; } shape;

void main() {
  int i = int(gl_GlobalInvocationID.x);
  if (i >= shape.total) return;
#ifdef ROW_ACROSS_BATCH
  int row = i / shape.columns;
#else
  int row = i / shape.columns % shape.rows;
#endif
  bool kept = i % shape.columns <= row + shape.diagonal;
#if defined(MULTIPLIED_MASK)
  b[i] = a[i] * clamp(float(row + shape.diagonal + 1 - i % shape.columns), 0.0, 1.0);
#elif defined(MASKS_ITS_INPUT)
  if (!kept) a[i] = 0.0;
  b[i] = a[i];
#else
  b[i] = kept ? a[i] : 0.0;
#endif
}
