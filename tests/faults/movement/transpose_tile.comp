// Transposes the last two dims through a 32 by 32 tile of shared memory.
#version 450
layout(local_size_x = 32, local_size_y = 4) in;
layout(binding = 0) readonly buffer Source { float source[]; };
layout(binding = 1) writeonly buffer Target { float target[]; };
layout(push_constant) uniform Sizes { uint rows, columns; };

shared float tile[32][33];

void main() {
  uvec2 corner = gl_WorkGroupID.xy * 32;
  uvec2 lane = gl_LocalInvocationID.xy;
  uint base = gl_WorkGroupID.z * rows * columns;
#ifdef DROPPED_PARTIAL_TILE
  if (gl_WorkGroupID.x >= max(columns / 32, 1)) return;
#endif
  for (uint i = lane.y; i < 32; i += 4) {
    if (corner.y + i < rows && corner.x + lane.x < columns) {
      tile[i][lane.x] = source[base + (corner.y + i) * columns + corner.x + lane.x];
    }
  }
#ifndef MISSING_BARRIER
  barrier();
#endif
  for (uint i = lane.y; i < 32; i += 4) {
#ifndef UNGUARDED_ROWS
    if (corner.x + i >= columns) break;
#endif
    if (corner.y + lane.x < rows) target[base + (corner.x + i) * rows + corner.y + lane.x] = tile[lane.x][i];
  }
}
