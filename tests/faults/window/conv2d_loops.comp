// A direct convolution in f32 or, with HALF, on f16 tensors.
#version 450
#extension GL_EXT_shader_16bit_storage : require
#include "../half.glsl"
#if HALF
#define T float16_t
#else
#define T float
#endif
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Image { T image[]; };
layout(binding = 1) readonly buffer Weights { T weights[]; };
layout(binding = 2) readonly buffer Biases { T biases[]; };
layout(binding = 3) buffer Result { T result[]; };
layout(push_constant) uniform Conv {
  ivec2 in_size, out_size, kernel, stride, padding, dilation;
  int channels, filters, groups, has_bias, count;
} conv;

float operand(float value) {
#ifdef TF32_OPERANDS
  return uintBitsToFloat(floatBitsToUint(value) & 0xffffe000u);
#else
  return value;
#endif
}

void main() {
  int i = int(gl_GlobalInvocationID.y * gl_NumWorkGroups.x * 64 + gl_GlobalInvocationID.x);
  if (i >= conv.count) return;
  int plane = i / (conv.out_size.x * conv.out_size.y);
  int f = plane % conv.filters;
  int depth = conv.channels / conv.groups;
#ifdef INTERLEAVED_GROUPS
  int group = f % conv.groups;
#else
  int group = f / (conv.filters / conv.groups);
#endif
  int first_plane = plane / conv.filters * conv.channels + group * depth;
  ivec2 corner = ivec2(i % conv.out_size.x, i / conv.out_size.x % conv.out_size.y) * conv.stride - conv.padding;
#ifdef CHANNELS_CUT_AT_1024
  int summed = min(depth, 1024);
#else
  int summed = depth;
#endif

  float sum = conv.has_bias != 0 ? float(biases[f]) : 0.0;
  for (int c = 0; c < summed; ++c) {
    for (int ky = 0; ky < conv.kernel.y; ++ky) {
      for (int kx = 0; kx < conv.kernel.x; ++kx) {
#ifdef ONE_DILATION
        ivec2 at = corner + ivec2(kx, ky) * conv.dilation.y;
#else
        ivec2 at = corner + ivec2(kx, ky) * conv.dilation;
#endif
        if (any(lessThan(at, ivec2(0))) || any(greaterThanEqual(at, conv.in_size))) continue;
        float pixel = float(image[((first_plane + c) * conv.in_size.y + at.y) * conv.in_size.x + at.x]);
        float weight = float(weights[((f * depth + c) * conv.kernel.y + ky) * conv.kernel.x + kx]);
        sum = fma(operand(pixel), operand(weight), sum);
#ifdef F16_ACCUMULATOR
        if (HALF != 0) sum = through_half(sum);
#endif
      }
    }
  }
#ifdef ADDS_TO_OUTPUT
  sum += float(result[i]);
#endif
  result[i] = T(sum);
}
