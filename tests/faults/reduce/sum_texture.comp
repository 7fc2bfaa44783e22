// Sums the width of a width-packed texture, a texel at a time.
#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler3D x;
layout(binding = 1, rgba32f) uniform writeonly image3D y;
layout(push_constant) uniform Sizes { int width; int height; int depth; };

float row_sum(int h, int z) {
  vec4 sums = vec4(0.0);
  for (int w = 0; w < width; w += 4) {
    vec4 texel = texelFetch(x, ivec3(w / 4, h, z), 0);
#ifndef UNUSED_LANES
    texel = mix(vec4(0.0), texel, lessThan(w + ivec4(0, 1, 2, 3), ivec4(width)));
#endif
    sums += texel;
  }
  return dot(sums, vec4(1.0));
}

// The result loses a dim, so x's height is its width, and x's depth its height.
void main() {
  ivec2 at = ivec2(gl_GlobalInvocationID.xy);
  if (4 * at.x >= height || at.y >= depth) return;
  vec4 result = vec4(0.0);
  for (int lane = 0; lane < min(4, height - 4 * at.x); ++lane) result[lane] = row_sum(4 * at.x + lane, at.y);
  imageStore(y, ivec3(at, 0), result);
}
