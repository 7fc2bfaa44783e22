// Reads tensors in a block format. ops/tensor/block_scheme.hpp explains the terms. tensor.glsl includes this file,
// and for such a tensor `INPUT(slot, x)` declares the functions below. An address counts elements. Where four
// elements are read, it must be a multiple of 4.
//
//   VALUE(x_dtype) load_x(uint address)
//   vec4 load4_x(uint address)
//   uint codes4_x(uint address)      the stored codes, one in each byte
//   vec4 levels4_x(uint address)     the numbers that the codes stand for
//   vec2 scale_min_x(uint address)   an element is scale_min.x * level - scale_min.y
//   uint byte_x(uint byte), half_x(uint byte), word_x(uint byte)   raw bits, at any byte that the format aligns
//
// The host defines, for #if: x_blocks, x_block_elements, x_block_bytes, x_group, x_code_offset, x_table (0 if a
// level is the code minus the offset), x_has_min and x_is_FORMAT. ops/plan/block_macros.cpp defines the rest.
#ifndef BLOCKS_GLSL
#define BLOCKS_GLSL

// The byte that holds a number of a run, and the number's place among those of the byte.
uvec2 place_in_run(uint index, uint byte, uint bits, uint lanes) {
  uint in_byte = bits == 0u ? 5u : 8u / bits;
  return uvec2(byte + index / (lanes * in_byte) * lanes + index % lanes, index / lanes % in_byte);
}

uint power_of_three(uint n) { return n == 4u ? 81u : 0x1b090301u >> 8u * n & 0xffu; }
uint digit_of_three(uint byte, uint digit) { return (byte * power_of_three(digit) & 0xffu) * 3u >> 8; }

// It keeps a subnormal, which unpackHalf2x16 may flush.
float block_f16(uint bits) {
  uint subnormal = floatBitsToUint(float(bits & 0x3ffu) * (1.0 / 16777216.0)) | (bits & 0x8000u) << 16;
  return (bits & 0x7c00u) == 0u ? uintBitsToFloat(subnormal) : unpackHalf2x16(bits).x;
}
float block_half_e8m0(uint bits) { return uintBitsToFloat(bits < 2u ? 0x200000u << bits : bits - 1u << 23); }

float level_offset(uint code, int offset) { return float(int(code) - offset); }
float level_twos_complement(uint code, int bits) { return float(bitfieldExtract(int(code), 0, bits)); }
float level_table(uint code, uvec4 table) {
  uint word = code < 8u ? (code < 4u ? table.x : table.y) : (code < 12u ? table.z : table.w);
  return float(bitfieldExtract(int(word), int(code & 3u) * 8, 8));
}
float level_e5m2(uint code) { return block_f16(code << 8); }
float level_e4m3(uint code) {
  float value = block_f16((code & 0x80u) << 8 | (code & 0x7fu) << 7) * 256.0;
  return uintBitsToFloat((code & 0x7fu) == 0x7fu ? 0x7fc00000u : floatBitsToUint(value));
}
float level_half_ue4m3(uint code) { return code == 0x7fu ? 0.0 : block_f16((code & 0x7fu) << 7) * 128.0; }

// The buffer's type is the widest that divides a block.
#define BLOCK_WORDS_u32(x)                                                           \
  uint word_##x(uint at) { return x##_data[at >> 2]; }                               \
  uint half_##x(uint at) { return x##_data[at >> 2] >> (at & 2u) * 8u & 0xffffu; }   \
  uint byte_##x(uint at) { return x##_data[at >> 2] >> (at & 3u) * 8u & 0xffu; }
#define BLOCK_WORDS_u16(x)                                                           \
  uint half_##x(uint at) { return uint(x##_data[at >> 1]); }                         \
  uint word_##x(uint at) { return half_##x(at) | half_##x(at + 2u) << 16; }          \
  uint byte_##x(uint at) { return half_##x(at) >> (at & 1u) * 8u & 0xffu; }
#define BLOCK_WORDS_u8(x)                                                            \
  uint byte_##x(uint at) { return uint(x##_data[at]); }                              \
  uint half_##x(uint at) { return byte_##x(at) | byte_##x(at + 1u) << 8; }           \
  uint word_##x(uint at) { return half_##x(at) | half_##x(at + 2u) << 16; }

// The host passes a run's fields as constants, so the driver reduces each call to a load, a shift and a mask.
#define BLOCK_RUN uint byte, uint bits, uint lanes, uint shift, int step

#define INPUT_blocks(slot, x)                                                                              \
  layout(std430, binding = slot) readonly buffer x##_block { STORED(x##_word) x##_data[]; };               \
  PASTE(BLOCK_WORDS_, x##_word)(x)                                                                         \
  uint run_##x(uint block, uint index, BLOCK_RUN) {                                                        \
    uvec2 place = place_in_run(index, block + byte, bits, lanes);                                          \
    uint raw = byte_##x(place[0]);                                                                          \
    return bits == 0u ? digit_of_three(raw, place.y) : raw >> shift + place.y * uint(step) & (1u << bits) - 1u; \
  }                                                                                                        \
  uint run4_##x(uint block, uint index, BLOCK_RUN) {                                                       \
    if (lanes >= 4u && bits != 0u) {                                                                       \
      uvec2 place = place_in_run(index, block + byte, bits, lanes);                                        \
      return word_##x(place[0]) >> shift + place.y * uint(step) & ((1u << bits) - 1u) * 0x01010101u;        \
    }                                                                                                      \
    uint codes = 0u;                                                                                       \
    [[unroll]] for (uint lane = 0u; lane < 4u; ++lane) {                                                   \
      codes |= run_##x(block, index + lane, byte, bits, lanes, shift, step) << 8u * lane;                  \
    }                                                                                                      \
    return codes;                                                                                          \
  }                                                                                                        \
  float level_##x(uint code) { return x##_code_level; }                                                    \
  float sub_scale_level_##x(uint code) { return x##_sub_scale_level; }                                     \
  vec2 scale_min_##x(uint address) {                                                                       \
    uint block = address / uint(x##_block_elements) * uint(x##_block_bytes);                               \
    uint index = address % uint(x##_block_elements) / uint(x##_group);                                     \
    return vec2(x##_scale_value * sub_scale_level_##x(x##_sub_scale_runs), x##_minimum_value);             \
  }                                                                                                        \
  uint codes4_##x(uint address) {                                                                          \
    uint block = address / uint(x##_block_elements) * uint(x##_block_bytes);                               \
    uint index = address % uint(x##_block_elements);                                                       \
    return x##_code4_runs;                                                                                 \
  }                                                                                                        \
  vec4 levels4_##x(uint address) {                                                                         \
    uvec4 codes = uvec4(codes4_##x(address)) >> uvec4(0u, 8u, 16u, 24u) & 0xffu;                           \
    return vec4(level_##x(codes[0]), level_##x(codes[1]), level_##x(codes[2]), level_##x(codes[3]));       \
  }                                                                                                        \
  vec4 load4_##x(uint address) {                                                                           \
    vec2 scale_min = scale_min_##x(address);                                                               \
    return scale_min[0] * levels4_##x(address) - scale_min[1];                                             \
  }                                                                                                        \
  VALUE(x##_dtype) load_##x(uint address) {                                                                \
    uint block = address / uint(x##_block_elements) * uint(x##_block_bytes);                               \
    uint index = address % uint(x##_block_elements);                                                       \
    vec2 scale_min = scale_min_##x(address);                                                               \
    return VALUE(x##_dtype)(scale_min[0] * level_##x(x##_code_runs) - scale_min[1]);                       \
  }

#endif
