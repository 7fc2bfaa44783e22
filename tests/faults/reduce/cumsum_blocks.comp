// Each workgroup scans a row a block at a time, by doubling, and carries each block's total into the next.
#version 450
#define BLOCK 32u
layout(local_size_x = BLOCK) in;
layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint rows; uint n; };
shared float scan[BLOCK];

void main() {
  uint row = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
  uint lane = gl_LocalInvocationID.x;
  if (row >= rows) return;
  float carry = 0.0;
  for (uint block = 0u; block < n; block += BLOCK) {
    uint at = row * n + block + lane;
    bool inside = block + lane < n;
    scan[lane] = inside ? x[at] : 0.0;
    barrier();
    for (uint reach = 1u; reach < min(BLOCK, n); reach *= 2u) {
      float before = lane >= reach ? scan[lane - reach] : 0.0;
      barrier();
      scan[lane] += before;
      barrier();
    }
    if (inside) y[at] = carry + scan[lane];
#ifdef SCANS_IN_PLACE
    if (inside) x[at] = scan[lane];
#endif
#ifdef SHORT_CARRY
    carry = scan[BLOCK - 1u];
#else
    carry += scan[BLOCK - 1u];
#endif
    barrier();
  }
}
