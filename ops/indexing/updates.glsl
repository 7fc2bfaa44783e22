// The updates of an op that writes at indices. A shader defines EXTRA_PARAMS first, and its own bindings start at 3.
// Update number `step * lanes + lane` can collide only with updates of the same lane.
#include "ops/plan/glsl/tensor.glsl"

layout(local_size_x = 128) in;

layout(binding = 0) uniform Params {
  Tensor offsets;
  Tensor values;
  Tensor target;
  uint lanes;
  uint first_step;
  uint end_step;
  EXTRA_PARAMS
} params;

INPUT(1, offsets)
INPUT(2, values)
LOCATOR(locate_offsets, params.offsets)
LOCATOR(locate_values, params.values)
LOCATOR(locate_target, params.target)

uint invocation_index() { return workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x; }

// A shader defines this.
void update(uint address, VALUE(values_dtype) value);

void update_lane(uint lane) {
  if (lane >= params.lanes) return;
  for (uint step = params.first_step; step < params.end_step; ++step) {
    uint index = step * params.lanes + lane;
    update(locate_target(index) + load_offsets(locate_offsets(index)), load_values(locate_values(index)));
  }
}
