// Quantises rows into a q8_0 cache of up to 4 dims, in place. Each invocation makes one block.
#version 450
#extension GL_EXT_shader_16bit_storage : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer I { uvec2 indices[]; };
layout(binding = 2) buffer Y { uint16_t halves[]; };
layout(push_constant) uniform P { uint blocks, row_blocks, count, cache_rows, heads, batches, index_heads, index_batches; };

void main() {
  uint block = gl_GlobalInvocationID.x;
  if (block >= blocks) return;
  uint row = block / row_blocks, head = row / count % heads, batch = row / count / heads;
#ifdef GROUPED_INDICES
  uint list = batch / (batches / index_batches) * index_heads + head / (heads / index_heads);
#else
  uint list = batch % index_batches * index_heads + head % index_heads;
#endif
  uint target = row / count * cache_rows + indices[list * count + row % count].x;
  uint start = (target * row_blocks + block % row_blocks) * 17;

  float largest = 0;
  for (uint i = 0; i < 32; ++i) largest = max(largest, abs(x[block * 32 + i]));
#ifdef KEEPS_OLD_SCALE
  if (largest == 0) return;
#endif
#ifdef DIVIDES_BY_128
  float d = largest / 128;
#else
  float d = largest / 127;
#endif
  float inverse = d > 1e-30 ? 1 / d : 0;
  halves[start] = uint16_t(packHalf2x16(vec2(d, 0)));
  for (uint pair = 0; pair < 16; ++pair) {
    vec2 scaled = vec2(x[block * 32 + 2 * pair], x[block * 32 + 2 * pair + 1]) * inverse;
#ifdef TRUNCATES
    ivec2 codes = ivec2(scaled);
#else
    ivec2 codes = min(ivec2(round(scaled)), 127);
#endif
    halves[start + 1 + pair] = uint16_t(codes.x & 255 | (codes.y & 255) << 8);
  }
}
