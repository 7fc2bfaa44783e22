// A convolution on images that pack four channels to a texel, as mobile runtimes keep them.
#version 450
layout(local_size_x = 4, local_size_y = 4, local_size_z = 4) in;
layout(binding = 0) uniform sampler3D image;
layout(binding = 1) uniform sampler3D weights;
layout(binding = 2) uniform sampler3D biases;
layout(binding = 3, rgba32f) uniform writeonly image3D result;
layout(push_constant) uniform Conv {
  ivec2 padding;
  int channels, filters;
} conv;

void main() {
  ivec3 pos = ivec3(gl_GlobalInvocationID);
  if (any(greaterThanEqual(pos, imageSize(result)))) return;
  int in_depth = (conv.channels + 3) / 4;
  int out_depth = (conv.filters + 3) / 4;
#ifdef BATCH_DEPTH_ROUNDED_DOWN
  int first_z = pos.z / out_depth * (conv.channels / 4);
#else
  int first_z = pos.z / out_depth * in_depth;
#endif
  ivec2 kernel = textureSize(weights, 0).xy;
  vec4 sums = vec4(0.0);
  for (int lane = 0; lane < 4; ++lane) {
    int f = min(pos.z % out_depth * 4 + lane, conv.filters - 1);
    sums[lane] = texelFetch(biases, ivec3(f, 0, 0), 0).x;
    for (int tap = 0; tap < kernel.x * kernel.y; ++tap) {
      ivec2 k = ivec2(tap % kernel.x, tap / kernel.x);
      ivec2 at = pos.xy - conv.padding + k;
      if (any(lessThan(at, ivec2(0))) || any(greaterThanEqual(at, textureSize(image, 0).xy))) continue;
      for (int z = 0; z < in_depth; ++z) {
        bvec4 used = lessThan(4 * z + ivec4(0, 1, 2, 3), ivec4(conv.channels));
        vec4 pixel = texelFetch(image, ivec3(at, first_z + z), 0);
#ifndef LEAKING_LANES
        pixel = mix(vec4(0.0), pixel, used);
#endif
        sums[lane] += dot(pixel, mix(vec4(0.0), texelFetch(weights, ivec3(k, f * in_depth + z), 0), used));
      }
    }
  }
  imageStore(result, pos, sums);
}
