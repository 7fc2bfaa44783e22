#version 450
// Computes x + alpha * y on channel-packed textures. y may have just one value for each channel.

layout(local_size_x_id = 0, local_size_y_id = 1, local_size_z_id = 2) in;
layout(binding = 0, rgba32f) uniform writeonly image3D result;
layout(binding = 1) uniform sampler3D x;
layout(binding = 2) uniform sampler3D y;
layout(binding = 3) uniform Params {
  ivec3 extent;
  ivec3 y_extent;
  float alpha;
};

void main() {
  const ivec3 at = ivec3(gl_GlobalInvocationID);
  if (any(greaterThanEqual(at, extent))) return;
  imageStore(result, at, texelFetch(x, at, 0) + alpha * texelFetch(y, at % y_extent, 0));
}
