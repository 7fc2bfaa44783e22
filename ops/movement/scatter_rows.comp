// Copies each row of a tensor to the row of the output that its index names. It moves only bits.
#version 460
#include "ops/plan/glsl/tensor.glsl"

layout(local_size_x = 128) in;

layout(binding = 0) uniform Params {
  Tensor x;
  Tensor indices;  // Viewed in the shape of x.
  Tensor y;        // Viewed in the shape of x, at row 0.
  uint size;       // The number of rows of the output.
  uint stride;
} params;

INPUT(1, x)
INPUT(2, indices)
OUTPUT(3, y)
LOCATOR(locate_x, params.x)
LOCATOR(locate_indices, params.indices)
LOCATOR(locate_y, params.y)

void main() {
  uint index = workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  if (index >= params.x.count) return;
  // An index out of range is an error that the reference reports. This shader only has to stay in bounds.
  uint row = uint(load_indices(locate_indices(index)));
  if (row < params.size) store_y(locate_y(index) + row * params.stride, load_x(locate_x(index)));
}
