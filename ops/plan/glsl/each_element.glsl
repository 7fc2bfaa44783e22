// The main function of a kernel that computes each output element on its own. Before including this, declare
// the member `Tensor y`, `OUTPUT(slot, y)` and `VALUE(y_dtype) compute(uint index)`, where the index is
// row-major in the output's shape. The output may be a buffer or an image. The grid comes from
// DispatchBuilder::each_element.

layout(local_size_x = 128) in;

#if y_image

void main() {
  uvec4 image = params.y.image;
  uint axis = params.y.packed_axis;
  uvec3 texels = texel_counts(image, axis);
  uint index = workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  if (index >= texels.x * texels.y * texels.z * image.w) return;

  uvec3 texel = uvec3(index % texels.x, index / texels.x % texels.y, index / (texels.x * texels.y));
  uvec3 along = uvec3(equal(uvec3(0u, 1u, 2u), uvec3(axis)));
  uvec3 first = uvec3(texel.xy, texel.z % texels.z) * (1u + 3u * along);
  uint batch = texel.z / texels.z;
  VALUE(y_dtype) lanes[4];
  [[dont_unroll]] for (uint lane = 0u; lane < 4u; ++lane) {
    uvec3 at = first + lane * along;
    lanes[lane] = VALUE(y_dtype)(0);
    if (all(lessThan(at, image.xyz))) {
      lanes[lane] = compute(((batch * image.z + at.z) * image.y + at.y) * image.x + at.x);
    }
  }
  store_y(ivec3(texel), lanes);
}

#else

LOCATOR(locate_y, params.y)

void main() {
  uint index = workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  if (index < params.y.count) store_y(locate_y(index), compute(index));
}

#endif
