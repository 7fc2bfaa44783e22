// x[indices] for a matrix x.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Table { float table[]; };
layout(binding = 1) readonly buffer Indices { int indices[]; };
layout(binding = 2) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Sizes { int rows, columns, count; };

void main() {
  int i = int(gl_GlobalInvocationID.x);
  if (i >= count) return;
  int row = indices[i / columns];
#ifdef CLAMPS_NEGATIVE
  row = max(row, 0);
#else
  row += row < 0 ? rows : 0;
#endif
  result[i] = table[row * columns + i % columns];
}
