// Where the mask is true, the rank grows by one, and the element comes from the source at that rank.
#version 460
#include "ops/plan/glsl/tensor.glsl"

layout(binding = 0) uniform Params {
  Tensor x;
  Tensor source;
  Tensor y;
} params;

INPUT(1, x)
INPUT(2, source)
OUTPUT(3, y)
INPUT(4, ranks)
LOCATOR(locate_x, params.x)
LOCATOR(locate_source, params.source)

VALUE(y_dtype) compute(uint index) {
  uint rank = load_ranks(index);
  if (load_ranks(index + 1u) > rank && rank < params.source.count) return load_source(locate_source(rank));
  return load_x(locate_x(index));
}

#include "ops/plan/glsl/each_element.glsl"
