#version 450
// A copy whose cost can be set: it scrambles each word `steps` times, and then undoes that.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { uint source[]; };
layout(binding = 1) writeonly buffer Output { uint target[]; };
layout(push_constant) uniform Parameters {
  uint count;
  uint steps;
};

const uint kMultiplier = 1664525u;
const uint kInverse = 4276115653u;  // Modulo 2^32.

void main() {
  uint index = gl_GlobalInvocationID.x;
  if (index >= count) return;
  uint word = source[index];
  for (uint i = 0; i < steps; ++i) word = (word ^ (word >> 16)) * kMultiplier;
  for (uint i = 0; i < steps; ++i) {
    word *= kInverse;
    word ^= word >> 16;
  }
  target[index] = word;
}
