#version 450
// Copies a row-major weight into an image, with four columns in each texel and zeros after the last column.

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) readonly buffer Weight { float weight[]; };
layout(binding = 1, rgba32f) uniform writeonly image2D texels;
layout(push_constant) uniform Sizes {
  int n;
  int k;
};

void main() {
  const ivec2 at = ivec2(gl_GlobalInvocationID);
  if (4 * at.x >= k || at.y >= n) return;
  vec4 texel = vec4(0.0);
  for (int lane = 0; lane < min(4, k - 4 * at.x); ++lane) texel[lane] = weight[at.y * k + 4 * at.x + lane];
  imageStore(texels, at, texel);
}
