// The output of attention, at binding 3. It needs the members `Tensor y`, `y_steps`, `width` and `y_aligned`.
// A shader that has 16-bit floats may define DEVICE_ROUNDS, which is faster than rounding with integers.

OUTPUT(3, y)
LOCATOR(locate_y, params.y)

#if y_bits == 32
layout(std430, binding = 3) writeonly buffer OutputQuads { vec4 y_quads[]; };
#define encode_quad(quad) vec4(quad)
#elif y_bits == 16
layout(std430, binding = 3) writeonly buffer OutputQuads { uvec2 y_quads[]; };
#if defined(DEVICE_ROUNDS) && Y_F16
uvec2 encode_quad(vec4 quad) { return uvec2(packFloat2x16(f16vec2(quad.xy)), packFloat2x16(f16vec2(quad.zw))); }
#else
#define bits_of(value) PASTE(y_dtype, _to_bits)(float(value))
uvec2 encode_quad(Real4 quad) {
  return uvec2(bits_of(quad.x) | bits_of(quad.y) << 16, bits_of(quad.z) | bits_of(quad.w) << 16);
}
#endif
#endif

// Stores four columns of the row that begins at `start`, as far as the row goes. `column` is a multiple of 4.
void store_quad(uint start, uint column, Real4 quad) {
#if y_bits != 64
  if (params.y_aligned != 0u && column + 4u <= params.width) {
    y_quads[(start + column) / 4u] = encode_quad(quad);
    return;
  }
#endif
  [[dont_unroll]] for (uint end = min(column + 4u, params.width); column < end; ++column) {
    store_y(start + column * params.y_steps.y, VALUE(y_dtype)(quad.x));
    quad = quad.yzwx;
  }
}
