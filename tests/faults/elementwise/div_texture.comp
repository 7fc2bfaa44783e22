// Channel-packed images, one invocation per texel, with broadcasting. Sizes are W, H, C, N.
#version 450

layout(local_size_x = 4, local_size_y = 4, local_size_z = 4) in;
layout(binding = 0, rgba32f) uniform writeonly image3D t_out;
layout(binding = 1) uniform sampler3D t_in;
layout(binding = 2) uniform sampler3D t_other;
layout(push_constant) uniform Block { ivec4 out_sizes; ivec4 in_sizes; ivec4 other_sizes; };

int depth_of(ivec4 sizes) { return (sizes.z + 3) / 4; }

vec4 fetch(sampler3D image, ivec4 sizes, ivec4 at) {
  ivec4 limits = ivec4(sizes.xy, depth_of(sizes), sizes.w) - 1;
  at = min(at, limits);
#ifdef BATCH_BY_CHANNELS
  vec4 texel = texelFetch(image, ivec3(at.xy, at.z + at.w * sizes.z / 4), 0);
#else
  vec4 texel = texelFetch(image, ivec3(at.xy, at.z + at.w * depth_of(sizes)), 0);
#endif
#ifdef UNUSED_LANES
  return texel;
#else
  return sizes.z == 1 ? texel.xxxx : texel;
#endif
}

void main() {
  ivec3 pos = ivec3(gl_GlobalInvocationID);
  int depth = depth_of(out_sizes);
  if (any(greaterThanEqual(pos, ivec3(out_sizes.xy, depth * out_sizes.w)))) return;
  ivec4 at = ivec4(pos.xy, pos.z % depth, pos.z / depth);
#ifdef DROPS_PARTIAL_TEXEL
  if (at.z >= out_sizes.z / 4) return;
#endif
  imageStore(t_out, pos, fetch(t_in, in_sizes, at) / fetch(t_other, other_sizes, at));
}
