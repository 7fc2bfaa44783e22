// Reads an operand in aligned runs of eight elements. RUNS(slot, x) declares
//   Run(x) fetch_x(uint address)   which only loads, if the dtype allows, so that a kernel can load early
//   mat2x4 unpack_x(Run(x) run)    the eight values
// The host defines x_runs as f16, bf16, f32 or blocks.

#define Run(x) PASTE(Run_, x##_runs)
#define RUNS(slot, x) PASTE(RUNS_, x##_runs)(slot, x)

#define Run_f16 uvec4
#define Run_bf16 uvec4
#define Run_f32 mat2x4
#define Run_blocks mat2x4

vec2 bf16_pair(uint word) { return uintBitsToFloat(uvec2(word << 16, word & 0xffff0000u)); }

#define HALF_RUNS(slot, x, pair)                                                   \
  layout(std430, binding = slot) readonly buffer x##_block { uvec4 x##_words[]; }; \
  uvec4 fetch_##x(uint address) { return x##_words[address / 8u]; }                \
  mat2x4 unpack_##x(uvec4 run) { return mat2x4(pair(run[0]), pair(run[1]), pair(run[2]), pair(run[3])); }
#define RUNS_f16(slot, x) HALF_RUNS(slot, x, unpackHalf2x16)
#define RUNS_bf16(slot, x) HALF_RUNS(slot, x, bf16_pair)

#define RUNS_f32(slot, x)                                                                                   \
  layout(std430, binding = slot) readonly buffer x##_block { vec4 x##_quads[]; };                           \
  mat2x4 fetch_##x(uint address) { return mat2x4(x##_quads[address / 4u], x##_quads[address / 4u + 1u]); } \
  mat2x4 unpack_##x(mat2x4 run) { return run; }

#define RUNS_blocks(slot, x)                                                                     \
  INPUT(slot, x)                                                                                 \
  mat2x4 fetch_##x(uint address) { return mat2x4(load4_##x(address), load4_##x(address + 4u)); } \
  mat2x4 unpack_##x(mat2x4 run) { return run; }
