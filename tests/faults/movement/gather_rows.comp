// Gathers along the last dim of a vector or a matrix.
#version 450
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Table { float table[]; };
layout(binding = 1) readonly buffer Indices { int indices[]; };
layout(binding = 2) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Sizes { int row_length, picks, count; };

void main() {
  int i = int(gl_GlobalInvocationID.x);
  if (i >= count) return;
#if defined(INDEX_IN_FLOAT)
  int address = int(float(i / picks) * float(row_length) + float(indices[i]));
#elif defined(ROW_STRIDE_OF_INDEX)
  int address = i / picks * min(picks, row_length) + indices[i];
#else
  int address = i / picks * row_length + indices[i];
#endif
  result[i] = table[address];
}
