// Multiplies q5_1 weights by one vector. Each invocation computes one row.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer W { uint words[]; };
layout(binding = 2) writeonly buffer Y { float y[]; };
layout(push_constant) uniform P { uint rows, blocks; };

void main() {
  uint row = gl_GlobalInvocationID.x;
  if (row >= rows) return;
  float total = 0;
  for (uint block = 0; block < blocks; ++block) {
    uint start = (row * blocks + block) * 6;
    float products = 0, values = 0;
    for (uint i = 0; i < 32; ++i) {
#ifdef NEIGHBOURING_NIBBLES
      uint low = words[start + 2 + i / 8] >> i % 8 * 4 & 15;
#else
      uint low = words[start + 2 + i % 16 / 4] >> i % 4 * 8 + i / 16 * 4 & 15;
#endif
#ifdef SHIFTED_HIGH_BITS
      uint high = words[start + 1] >> (i < 16 ? i : i - 4) & 1;
#else
      uint high = words[start + 1] >> i & 1;
#endif
      products += (low | high << 4) * x[block * 32 + i];
      values += x[block * 32 + i];
    }
    vec2 d = unpackHalf2x16(words[start]);
#ifdef IGNORED_MINIMUM
    d.y = 0;
#endif
    total += d.x * products + d.y * values;
  }
  y[row] = total;
}
