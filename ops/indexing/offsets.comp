// Turns the indices along one dim into offsets, and adds them to the offsets of earlier dims.
#version 460
#include "ops/plan/glsl/tensor.glsl"

layout(local_size_x = 128) in;

layout(binding = 0) uniform Params {
  Tensor indices;
  uint size;  // The size of the indexed dim.
  uint stride;
  uint adds;
} params;

INPUT(1, indices)
INOUT(2, offsets)
LOCATOR(locate_indices, params.indices)

void main() {
  uint place = workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  if (place >= params.indices.count) return;
  int index = int(load_indices(locate_indices(place)));
  // The reference reports an index out of range. This shader only has to stay in bounds.
  uint offset = min(uint(index) + (index < 0 ? params.size : 0u), params.size - 1u) * params.stride;
  if (params.adds != 0u) offset += load_offsets(place);
  store_offsets(place, offset);
}
