// Binds the operands of a tiled product. If ALIGNED is defined, the factors are read as
//   Run run_of_a(uint index)   the terms from address RUN * index on
// and otherwise by load_a. The same holds for b.

#define WORDS(slot, x, Words) layout(std430, binding = slot) readonly buffer x##_block { Words x##_words[]; };
#define RUNS_f32(slot, x) WORDS(slot, x, vec4) Run run_of_##x(uint index) { return x##_words[index]; }
#ifdef SIDE
#define RUNS_f16(slot, x) WORDS(slot, x, uvec4) Run run_of_##x(uint index) { return x##_words[index]; }
#else
#define RUNS_f16(slot, x) WORDS(slot, x, uvec2) Run run_of_##x(uint index) { return four_of_f16(x##_words[index]); }
#define RUNS_bf16(slot, x) WORDS(slot, x, uvec2) Run run_of_##x(uint index) { return four_of_bf16(x##_words[index]); }
vec4 four_of_f16(uvec2 words) { return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y)); }
vec4 four_of_bf16(uvec2 words) { return uintBitsToFloat(words.xxyy << uvec4(16u, 0u, 16u, 0u) & 0xffff0000u); }
#endif

#ifdef ALIGNED
PASTE(RUNS_, a_dtype)(1, a)
PASTE(RUNS_, b_dtype)(2, b)
#else
INPUT(1, a)
INPUT(2, b)
#endif
INPUT(3, c)
OUTPUT(4, y)
