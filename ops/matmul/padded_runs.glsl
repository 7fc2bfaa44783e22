// Reads a row of 16- or 32-bit elements, with any start and step, in runs of 16 bytes. After INPUT(slot, x),
// PADDED_RUNS(slot, x) declares
//   uvec4 padded_run_x(uint start, uint step, uint first, uint length)
// which gives the bits of the row's elements from `first` on, and zeros from `length` on. `length` is not zero.

// Returns the 128 bits that start at bit `bits` (modulo 128) of `low` and continue in `high`.
uvec4 shifted_run(uvec4 low, uvec4 high, uint bits) {
  if ((bits & 64u) != 0u) {
    low = uvec4(low.zw, high.xy);
    high.xy = high.zw;
  }
  if ((bits & 32u) != 0u) {
    low = uvec4(low.yzw, high.x);
    high.x = high.y;
  }
  return (bits & 16u) != 0u ? low >> 16 | uvec4(low.yzw, high.x) << 16 : low;
}

uint bits_of(uint stored) { return stored; }
uint bits_of(float stored) { return floatBitsToUint(stored); }
#define WIDENED_16(stored) uint(stored)
#define WIDENED_32(stored) bits_of(stored)

// A run of a dense row spans two aligned runs. Near the end of the row, the second might be past the end of
// the buffer.
#define PADDED_RUNS(slot, x)                                                                           \
  layout(std430, binding = slot) readonly buffer x##_aligned_block { uvec4 x##_aligned_runs[]; };      \
  uvec4 padded_run_##x(uint start, uint step, uint first, uint length) {                               \
    const uint count = 128u / x##_bits;                                                                \
    if (step == 1u && first + 2u * count <= length) {                                                  \
      uint at = start + first;                                                                         \
      return shifted_run(x##_aligned_runs[at / count], x##_aligned_runs[at / count + 1u], at * x##_bits); \
    }                                                                                                  \
    uvec4 words = uvec4(0u);                                                                           \
    [[unroll]] for (uint i = 0u; i < count; ++i) {                                                     \
      uint bits = PASTE(WIDENED_, x##_bits)(x##_data[start + min(first + i, length - 1u) * step]);     \
      words[i * x##_bits / 32u] |= (first + i < length ? bits : 0u) << i * x##_bits % 32u;             \
    }                                                                                                  \
    return words;                                                                                      \
  }
