// Writes values at offsets. Of several values for one element, the last stays.
#version 460
#define EXTRA_PARAMS
#include "ops/indexing/updates.glsl"

OUTPUT(3, y)

void update(uint address, VALUE(values_dtype) value) { store_y(address, value); }

void main() { update_lane(invocation_index()); }
