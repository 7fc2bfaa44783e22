// scatter_add along the rows of a matrix. Each invocation looks for the updates of one element.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Self { float self[]; };
layout(binding = 1) readonly buffer Indices { int indices[]; };
layout(binding = 2) readonly buffer Source { float source[]; };
layout(binding = 3) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Sizes { int columns, index_rows, index_columns, source_columns, count; };

void main() {
  int i = int(gl_GlobalInvocationID.x);
  if (i >= count) return;
  int row = i / columns;
#ifdef SOURCE_SHAPED_AS_INDEX
  int first = row * index_columns;
#else
  int first = row * source_columns;
#endif
  float total = self[i];
  for (int k = 0; row < index_rows && k < index_columns; ++k) {
    if (indices[row * index_columns + k] != i % columns) continue;
#ifdef LOST_UPDATE
    total = self[i];
#endif
    total += source[first + k];
  }
  result[i] = total;
}
