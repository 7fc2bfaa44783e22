#version 450
// Multiplies a vector by weights that are stored in blocks. A block is one f32 scale, then eight signed bytes.

struct Block {
  float scale;
  int bytes[2];
};

layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer Input { float x[]; };
layout(binding = 1) readonly buffer Weight { Block blocks[]; };
layout(binding = 2) writeonly buffer Output { float y[]; };
layout(push_constant) uniform Sizes {
  uint rows;
  uint blocks_a_row;
};

void main() {
  const uint row = gl_GlobalInvocationID.x;
  if (row >= rows) return;
  float sum = 0.0;
  for (uint b = 0; b < blocks_a_row; ++b) {
    const Block block = blocks[row * blocks_a_row + b];
    float part = 0.0;
    for (int i = 0; i < 8; ++i) part += x[8 * b + i] * bitfieldExtract(block.bytes[i / 4], i % 4 * 8, 8);
    sum += block.scale * part;
  }
  y[row] = sum;
}
