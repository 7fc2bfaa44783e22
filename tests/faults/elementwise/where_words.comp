// where, reading the condition's bytes from 32-bit words.
#version 450

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Condition { uint words[]; };
layout(binding = 1) readonly buffer X { float x[]; };
layout(binding = 2) readonly buffer Y { float y[]; };
layout(binding = 3) writeonly buffer Z { float z[]; };
layout(push_constant) uniform Sizes { uint n; };

void main() {
  uint i = gl_GlobalInvocationID.x;
  if (i >= n) return;
#ifdef WHOLE_WORD
  bool chosen = words[i / 4] >> 8 * (i % 4) != 0;
#else
  bool chosen = bitfieldExtract(words[i / 4], 8 * int(i % 4), 8) != 0;
#endif
#ifdef BLENDS
  precise float weight = float(min(bitfieldExtract(words[i / 4], 8 * int(i % 4), 8), 1u));
  precise float blend = weight * x[i] + (1.0 - weight) * y[i];
  z[i] = blend;
#else
  z[i] = chosen ? x[i] : y[i];
#endif
}
