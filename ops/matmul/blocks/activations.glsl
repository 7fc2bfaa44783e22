// Reads the activations x, which are at binding 1. X_QUADS is 32 or 16 if x is f32 or f16 with dense rows that
// start at multiples of four elements, and otherwise 0.

#if X_QUADS == 32
layout(std430, binding = 1) readonly buffer XQuads { vec4 x_quads[]; };
vec4 x_quad(uint row, uint quad) { return x_quads[row / 4u + quad]; }
#elif X_QUADS == 16
layout(std430, binding = 1) readonly buffer XQuads { uvec2 x_quads[]; };
vec4 x_quad(uint row, uint quad) {
  uvec2 halves = x_quads[row / 4u + quad];
  return vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y));
}
#else
vec4 x_quad(uint row, uint quad) {
  uvec4 at = row + (4u * quad + uvec4(0u, 1u, 2u, 3u)) * params.x_steps.y;
  return vec4(load_x(at.x), load_x(at.y), load_x(at.z), load_x(at.w));
}
#endif

// 32 activations, rounded to signed bytes.
struct Rounded {
  uint codes[8];
  float scale;
  vec2 sums;  // Of the codes of each half.
};

Rounded round_chunk(vec4 x[8]) {
  vec4 sizes = vec4(0.0);
  [[unroll]] for (uint quad = 0u; quad < 8u; ++quad) sizes = max(sizes, abs(x[quad]));
  float largest = max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
  float inverse = 127.0 / max(largest, 1e-30);
  Rounded rounded;
  // With 11 significant bits, as in q8_0, a power of two is exact however the device rounds the product.
  rounded.scale = uintBitsToFloat((floatBitsToUint(largest * (1.0 / 127.0)) + 0x1000u) & ~0x1fffu);
  rounded.sums = vec2(0.0);
  [[unroll]] for (uint quad = 0u; quad < 8u; ++quad) {
    vec4 codes = roundEven(x[quad] * inverse);
    rounded.sums[quad / 4u] += codes.x + codes.y + codes.z + codes.w;
    // The low byte of this sum is the code. Unlike a conversion, this is defined for NaN too.
    uvec4 bytes = floatBitsToUint(codes + 12582912.0) & 0xffu;
    rounded.codes[quad] = bytes.x | bytes.y << 8 | bytes.z << 16 | bytes.w << 24;
  }
  return rounded;
}
