// Decodes rows of weights, one element in each invocation. With INDEXED, `indices` names the rows.
#version 460
#ifdef INDEXED
#define MORE_PARAMS Tensor y; Tensor indices;
#else
#define MORE_PARAMS Tensor y;
#endif
#include "ops/matmul/affine/weights.glsl"

layout(local_size_x = 128) in;

OUTPUT(4, y)
LOCATOR(locate_y, params.y)
#ifdef INDEXED
INPUT(5, indices)
LOCATOR(locate_indices, params.indices)
#endif

void main() {
  uint index = workgroup_index() * 128u + gl_LocalInvocationIndex;
  if (index >= params.y.count) return;
  uint row = index / params.row_length;
#ifdef INDEXED
  row = uint(load_indices(locate_indices(row)));
#endif
  store_y(locate_y(index), VALUE(y_dtype)(weight(row, index % params.row_length)));
}
