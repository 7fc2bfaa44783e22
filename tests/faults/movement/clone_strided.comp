// Gathers a strided tensor of 32-bit elements and rank up to 4 into a dense one.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { int source[]; };
layout(binding = 1) writeonly buffer Target { int target[]; };
layout(push_constant) uniform View {
  uvec4 sizes;  // Innermost first.
  uvec4 strides;
  uint offset;
  uint count;
  float scale;  // Always 1.
} view;

void copy(uint index) {
  uvec4 inner = uvec4(1, view.sizes.x, view.sizes.x * view.sizes.y, view.sizes.x * view.sizes.y * view.sizes.z);
  uvec4 strides = view.strides;
#ifdef STRIDE_FROM_SHAPE
  if (strides.x == 1) strides.y = view.sizes.x;
#endif
  uvec4 parts = index / inner % view.sizes * strides;
  uint address = parts.x + parts.y + parts.z + parts.w;
#ifndef IGNORED_OFFSET
  address += view.offset;
#endif
#ifdef THROUGH_FLOAT
  target[index] = int(float(source[address]) * view.scale);
#else
  target[index] = source[address];
#endif
}

void main() {
#ifdef ONE_PASS
  if (gl_GlobalInvocationID.x < view.count) copy(gl_GlobalInvocationID.x);
#else
  for (uint i = gl_GlobalInvocationID.x; i < view.count; i += gl_NumWorkGroups.x * 64) copy(i);
#endif
}
