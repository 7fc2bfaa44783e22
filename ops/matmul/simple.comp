// Each invocation computes one output element, or one texel of an output image. Any operand may be an image.
#version 460
#include "ops/matmul/product.glsl"

layout(local_size_x_id = 0, local_size_y_id = 1) in;

Sum dot_product(uint batch, uint row, uint column) {
  uint a = locate_a(batch) + row * params.a_steps.x;
  uint b = locate_b(batch) + column * params.b_steps.x;
  uvec2 steps = uvec2(params.a_steps.y, params.b_steps.y);
  Sum sum = Sum(0);
  for (uint k = 0u; k < params.k; ++k) sum += Sum(load_a(a + k * steps.x)) * Sum(load_b(b + k * steps.y));
  return sum;
}

// This invocation's column, row and plane, for planes of the given width and height.
uvec3 place_in(uvec2 plane) {
  uint across = ceil_div(plane.x, gl_WorkGroupSize.x);
  uint down = ceil_div(plane.y, gl_WorkGroupSize.y);
  uint index = workgroup_index();
  uvec2 corner = uvec2(index % across, index / across % down) * gl_WorkGroupSize.xy;
  return uvec3(corner + gl_LocalInvocationID.xy, index / (across * down));
}

#if y_image

void main() {
  uvec4 image = params.y.image;
  uvec3 texels = texel_counts(image, params.y.packed_axis);
  uvec3 texel = place_in(texels.xy);
  if (any(greaterThanEqual(texel, uvec3(texels.xy, texels.z * image.w)))) return;

  uvec3 along = uvec3(equal(uvec3(0u, 1u, 2u), uvec3(params.y.packed_axis)));
  uvec3 first = uvec3(texel.xy, texel.z % texels.z) * (1u + 3u * along);
  VALUE(y_dtype) lanes[4];
  [[dont_unroll]] for (uint lane = 0u; lane < 4u; ++lane) {
    uvec3 at = first + lane * along;
    lanes[lane] = VALUE(y_dtype)(0);
    if (any(greaterThanEqual(at, image.xyz))) continue;
    uint index = ((texel.z / texels.z * image.z + at.z) * image.y + at.y) * image.x + at.x;
    uint column = index % params.n;
    uint row = index / params.n % params.m;
    uint batch = index / params.n / params.m;
    lanes[lane] = finished(dot_product(batch, row, column), locate_c(batch), row, column);
  }
  store_y(ivec3(texel), lanes);
}

#else

void main() {
  uvec3 at = place_in(uvec2(params.n, params.m));
  if (any(greaterThanEqual(at, uvec3(params.n, params.m, params.y.count)))) return;
  put(dot_product(at.z, at.y, at.x), uvec2(locate_c(at.z), locate_y(at.z)), at.y, at.x);
}

#endif
