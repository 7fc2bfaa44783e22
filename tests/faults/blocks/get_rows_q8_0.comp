// Reads rows from a batch of q8_0 tables. Each workgroup decodes one row.
#version 450
#extension GL_EXT_shader_16bit_storage : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { uint16_t halves[]; };
layout(binding = 1) readonly buffer I { uint indices[]; };
layout(binding = 2) writeonly buffer Y { float y[]; };
layout(push_constant) uniform P { uint table_rows, count, width; };

void main() {
  uint row = gl_WorkGroupID.x;
#ifdef FIRST_TABLE
  uint source = indices[row];
#else
  uint source = row / count * table_rows + indices[row];
#endif
  for (uint i = gl_LocalInvocationID.x; i < width; i += 64) {
    uint start = (source * width + i) / 32 * 17;
    int pair = int(uint(halves[start + 1 + i % 32 / 2]));
#ifdef FIRST_SCALE
    start = source * width / 32 * 17;
#endif
    y[row * width + i] = unpackHalf2x16(uint(halves[start])).x * bitfieldExtract(pair, int(i % 2 * 8), 8);
  }
}
