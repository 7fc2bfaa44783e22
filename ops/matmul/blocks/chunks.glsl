// Reads the weights w, which are at binding 2, in chunks of 32. `fetch_chunk` only loads, so a kernel can start
// many loads before it needs the first. `unpack_chunk` then gives the same form for every format.
// READS_PAIRS says that the format is q4_0 or q8_0, and that the buffer's size is a multiple of 8 bytes.

const uint PARTS = w_group < 32 ? 2u : 1u;  // The parts of a chunk that have scales of their own.

// A weight is `scale * (code - CODE_OFFSET) - minimum`.
struct Chunk {
  uint codes[8];  // Unsigned bytes.
  vec2 scale_min[PARTS];
};

#if defined(w_is_q4_K)

#define CODE_OFFSET 0u
layout(std430, binding = 2) readonly buffer WRuns { uvec4 w_runs[]; };

struct Fetched {
  uvec4 header;
  uvec4 codes[2];
};

Fetched fetch_chunk(uint row, uint chunk) {
  uint block = (row / 256u + chunk / 8u) * 9u;
  uint codes = block + 1u + (chunk & 6u);
  return Fetched(w_runs[block], uvec4[2](w_runs[codes], w_runs[codes + 1u]));
}

Chunk unpack_chunk(Fetched fetched, uint row, uint chunk) {
  Chunk unpacked;
  [[unroll]] for (uint quad = 0u; quad < 8u; ++quad) {
    unpacked.codes[quad] = fetched.codes[quad / 4u][quad % 4u] >> 4u * (chunk & 1u) & 0x0f0f0f0fu;
  }
  // The first four scales and minimums have a byte each. The others borrow the top two bits of those bytes.
  uvec3 bytes = fetched.header.yzw >> 8u * (chunk & 3u);
  uvec2 borrowed = uvec2(bytes.z, bytes.z >> 4) & 15u | bytes.xy >> 2 & 48u;
  unpacked.scale_min[0] = unpackHalf2x16(fetched.header.x) * vec2((chunk & 4u) == 0u ? bytes.xy & 63u : borrowed);
  return unpacked;
}

#elif READS_PAIRS

// A block is an f16 scale and WORDS words of codes, at any even address. It is read as the aligned pairs of
// words that cover it.
#define CODE_OFFSET (w_block_bytes == 18 ? 8u : 128u)
const uint WORDS = w_block_bytes / 4u;
layout(std430, binding = 2) readonly buffer WPairs { uvec2 w_pairs[]; };

struct Fetched {
  uvec2 pairs[WORDS / 2u + 1u];
};

// In units of two bytes.
uint block_start(uint row, uint chunk) { return (row / 32u + chunk) * (w_block_bytes / 2u); }

Fetched fetch_chunk(uint row, uint chunk) {
  Fetched fetched;
  [[unroll]] for (uint i = 0u; i <= WORDS / 2u; ++i) fetched.pairs[i] = w_pairs[block_start(row, chunk) / 4u + i];
  return fetched;
}

Chunk unpack_chunk(Fetched fetched, uint row, uint chunk) {
  uint start = block_start(row, chunk);
  uint words[WORDS + 1u];
  [[unroll]] for (uint i = 0u; i <= WORDS; ++i) {
    words[i] = mix(fetched.pairs[i / 2u][i % 2u], fetched.pairs[(i + 1u) / 2u][(i + 1u) % 2u], (start & 2u) != 0u);
  }
  Chunk unpacked;
  unpacked.scale_min[0] = vec2(unpackHalf2x16(words[0] >> 16u * (start & 1u)).x, 0.0);
  [[unroll]] for (uint i = 0u; i < WORDS; ++i) {
    uint codes = mix(words[i] >> 16 | words[i + 1u] << 16, words[i + 1u], (start & 1u) != 0u);
#ifdef w_is_q4_0
    unpacked.codes[i] = codes & 0x0f0f0f0fu;
    unpacked.codes[i + 4u] = codes >> 4 & 0x0f0f0f0fu;
#else
    unpacked.codes[i] = codes ^ 0x80808080u;
#endif
  }
  return unpacked;
}

#else

#define CODE_OFFSET (w_table == 1 ? 128u : uint(w_code_offset))
#define Fetched Chunk
#define unpack_chunk(fetched, row, chunk) fetched

#if w_table
#define HAS_LEVEL_TABLE
shared uint level_bytes[256];
#endif

Chunk fetch_chunk(uint row, uint chunk) {
  // The divisions tell the compiler that all 32 weights lie in one block.
  uint first = (row / 32u + chunk) * 32u;
  Chunk unpacked;
  [[unroll]] for (uint quad = 0u; quad < 8u; ++quad) {
#if w_table
    uvec4 stored = uvec4(codes4_w(first + 4u * quad)) >> uvec4(0u, 8u, 16u, 24u) & 0xffu;
    uvec4 bytes = uvec4(level_bytes[stored.x], level_bytes[stored.y], level_bytes[stored.z], level_bytes[stored.w]);
    unpacked.codes[quad] = bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24;
#else
    unpacked.codes[quad] = codes4_w(first + 4u * quad);
#endif
  }
  [[unroll]] for (uint part = 0u; part < PARTS; ++part) unpacked.scale_min[part] = scale_min_w(first + 16u * part);
  return unpacked;
}

#endif

// Every invocation of the workgroup must call this before it fetches a chunk.
void prepare_chunks() {
#ifdef HAS_LEVEL_TABLE
  for (uint code = gl_LocalInvocationIndex; code < 256u; code += LANES) level_bytes[code] = uint(level_w(code) + 128.0);
  barrier();
#endif
}

// Four codes, less their offset. Each byte becomes the last bits of a large float, which is then subtracted.
// A GPU does that several times faster than it converts an integer.
vec4 float_levels(uint codes) {
  uvec4 bits = uvec4(codes, codes, codes >> 16, codes >> 16) & uvec2(0xffu, 0xff00u).xyxy |
               uvec2(0x4b000000u, 0x47000000u).xyxy;
  precise vec4 levels = uintBitsToFloat(bits) - (vec2(8388608.0, 32768.0).xyxy + float(CODE_OFFSET));
  return levels;
}

// The same as signed bytes.
uint byte_levels(uint codes) {
  if (CODE_OFFSET == 0u) return codes;
  return (codes + (128u - CODE_OFFSET) * 0x01010101u) ^ 0x80808080u;
}
