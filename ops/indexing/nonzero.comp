// Row r of the output holds the coordinates of the last element that has r elements before it that are not zero.
#version 460
#include "ops/plan/glsl/tensor.glsl"

layout(binding = 0) uniform Params {
  Tensor y;
  uint count;  // The elements of the input.
  uint rank;
  int fill;
  uvec2 dims[8];  // The input's sizes and row-major strides.
} params;

OUTPUT(1, y)
INPUT(2, ranks)

VALUE(y_dtype) compute(uint index) {
  uint row = index / params.rank;
  if (row >= load_ranks(params.count)) return VALUE(y_dtype)(params.fill);
  uint low = 0u;
  for (uint high = params.count; high - low > 1u;) {
    uint middle = low + (high - low) / 2u;
    if (load_ranks(middle) <= row) {
      low = middle;
    } else {
      high = middle;
    }
  }
  uvec2 dim = params.dims[index - row * params.rank];
  return VALUE(y_dtype)(low / dim.y % dim.x);
}

#include "ops/plan/glsl/each_element.glsl"
