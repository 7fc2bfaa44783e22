// For images that are all packed along the same axis. Each invocation computes one texel, with one load for
// each operand.
#version 460
#include "ops/elementwise/glsl/map.glsl"

layout(local_size_x = 128) in;  // The grid is that of DispatchBuilder::each_element.

// `at` is the output's texel within its batch, and then the batch. An operand is broadcast by clamping to its own
// last texel and, along the packed axis, by repeating its only lane.
#define TEXEL_INPUT(x)                                                                     \
  work[4] lanes_of_##x(uvec4 at, bvec3 axis) {                                             \
    uvec4 sizes = params.x.image;                                                          \
    uvec3 texels = texel_counts(sizes, params.y.packed_axis);                              \
    at = min(at, uvec4(texels, sizes.w) - 1u);                                             \
    x##_texel texel = imageLoad(x##_data, ivec3(at[0], at[1], at[2] + at[3] * texels[2])); \
    if (along(sizes.xyz, axis) == 1u) texel = texel.rrrr;                                  \
    return work[4](to_work(x##_from_lane(texel[0])), to_work(x##_from_lane(texel[1])),     \
                   to_work(x##_from_lane(texel[2])), to_work(x##_from_lane(texel[3])));    \
  }

uint along(uvec3 values, bvec3 axis) { return axis.x ? values.x : axis.y ? values.y : values.z; }

TEXEL_INPUT(a)

#ifdef b_dtype
TEXEL_INPUT(b)
#else
work[4] lanes_of_b(uvec4 at, bvec3 axis) { return repeated(params.scalars[0]); }
#endif

#ifdef c_dtype
TEXEL_INPUT(c)
#else
work[4] lanes_of_c(uvec4 at, bvec3 axis) { return repeated(params.scalars[1]); }
#endif

void main() {
  uvec4 sizes = params.y.image;
  uvec3 texels = texel_counts(sizes, params.y.packed_axis);
  uint index = workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  uint row = index / texels.x;
  uint plane = row / texels.y;
  uint batch = plane / texels.z;
  if (batch >= sizes.w) return;

  uvec4 at = uvec4(index - row * texels.x, row - plane * texels.y, plane - batch * texels.z, batch);
  bvec3 axis = equal(uvec3(0u, 1u, 2u), uvec3(params.y.packed_axis));
  work a[4] = lanes_of_a(at, axis);
  work b[4] = lanes_of_b(at, axis);
  work c[4] = lanes_of_c(at, axis);
  uint used = along(sizes.xyz - 4u * at.xyz, axis);
  VALUE(y_dtype) lanes[4];
  for (uint lane = 0u; lane < 4u; ++lane) {
    VALUE(y_dtype) value = apply(a[lane], b[lane], c[lane]);
    lanes[lane] = lane < used ? value : VALUE(y_dtype)(0);
  }
  store_y(ivec3(at.xy, plane), lanes);
}
