// A batched matmul on width-packed textures, as mobile runtimes write it: one invocation per output texel.
#version 450

layout(local_size_x = 4, local_size_y = 4, local_size_z = 1) in;

layout(binding = 0, rgba32f) uniform restrict writeonly image3D t_out;
layout(binding = 1) uniform sampler3D t_mat1;
layout(binding = 2) uniform sampler3D t_mat2;
layout(binding = 3) uniform Sizes {
  int depth;
  int mat1_batches;
  int mat2_batches;
};

void main() {
  const ivec3 pos = ivec3(gl_GlobalInvocationID);
  if (any(greaterThanEqual(pos, imageSize(t_out)))) return;
  const int z1 = pos.z % mat1_batches;
#ifdef ONE_BATCH_OF_B
  const int z2 = 0;
#else
  const int z2 = pos.z % mat2_batches;
#endif

  vec4 sums = vec4(0.0);
  for (int k = 0; k < depth; k += 4) {
    const vec4 left = texelFetch(t_mat1, ivec3(k / 4, pos.y, z1), 0);
    for (int lane = 0; lane < 4; ++lane) {
      const bool inside = k + lane < depth;
      const vec4 right = inside ? texelFetch(t_mat2, ivec3(pos.x, k + lane, z2), 0) : vec4(0.0);
#ifdef LEAKING_LANE
      sums += left[lane] * right;
#else
      sums += (inside ? left[lane] : 0.0) * right;
#endif
    }
  }
  imageStore(t_out, pos, sums);
}
