// Reads and writes buffers four neighbouring elements (a quad) at a time. The host has checked that every
// quad of an operand is aligned, or is a single element that is broadcast.
#version 460
#include "ops/elementwise/glsl/map.glsl"

layout(local_size_x = 128) in;
const uint QUADS = 4u;  // Quads per invocation. All are loaded first, so that the loads overlap.

// For each stored type: its vector of four, and the type that holds it in registers, because the narrow types
// are enabled for storage only.
#define quad_float vec4
#define quad_double dvec4
#define quad_int8_t i8vec4
#define quad_int16_t i16vec4
#define quad_int ivec4
#define quad_int64_t i64vec4
#define quad_uint8_t u8vec4
#define quad_uint16_t u16vec4
#define quad_uint uvec4
#define quad_uint64_t u64vec4
#define held_float float
#define held_double double
#define held_int8_t int
#define held_int16_t int
#define held_int int
#define held_int64_t int64_t
#define held_uint8_t uint
#define held_uint16_t uint
#define held_uint uint
#define held_uint64_t uint64_t
#define HELD(t) PASTE(held_, STORED(t))
#define HELD_QUAD(t) PASTE(quad_, HELD(t))
#define STORED_QUAD(t) PASTE(quad_, STORED(t))

#define QUAD_INPUT(slot, x)                                                                              \
  layout(std430, binding = slot) readonly buffer x##_quad_block { STORED_QUAD(x##_dtype) x##_quads[]; }; \
  work[4] quad_of_##x(uint index) {                                                                      \
    uint address = locate_##x(index);                                                                    \
    if (params.x.dims[0].y == 0u) return repeated(to_work(load_##x(address)));                           \
    HELD_QUAD(x##_dtype) quad = HELD_QUAD(x##_dtype)(x##_quads[address / 4u]);                           \
    return work[4](to_work(DECODE(x##_dtype, quad[0])), to_work(DECODE(x##_dtype, quad[1])),             \
                   to_work(DECODE(x##_dtype, quad[2])), to_work(DECODE(x##_dtype, quad[3])));            \
  }

layout(std430, binding = 1) writeonly buffer y_quad_block { STORED_QUAD(y_dtype) y_quads[]; };
LOCATOR(locate_y, params.y)
QUAD_INPUT(2, a)

#ifdef b_dtype
QUAD_INPUT(3, b)
#else
work[4] quad_of_b(uint index) { return repeated(params.scalars[0]); }
#endif

#ifdef c_dtype
QUAD_INPUT(4, c)
#else
work[4] quad_of_c(uint index) { return repeated(params.scalars[1]); }
#endif

void main() {
  uint whole = params.y.count & ~3u;
  uint first = 4u * (workgroup_index() * QUADS * gl_WorkGroupSize.x + gl_LocalInvocationID.x);
  if (first < whole) {
    work a[QUADS][4], b[QUADS][4], c[QUADS][4];
    [[unroll]] for (uint turn = 0u; turn < QUADS; ++turn) {
      uint index = min(first + turn * 4u * gl_WorkGroupSize.x, whole - 4u);
      a[turn] = quad_of_a(index);
      b[turn] = quad_of_b(index);
      c[turn] = quad_of_c(index);
    }
    [[unroll]] for (uint turn = 0u; turn < QUADS; ++turn) {
      HELD_QUAD(y_dtype) quad;
      [[unroll]] for (uint lane = 0u; lane < 4u; ++lane) {
        quad[lane] = HELD(y_dtype)(ENCODE(y_dtype, apply(a[turn][lane], b[turn][lane], c[turn][lane])));
      }
      uint index = first + turn * 4u * gl_WorkGroupSize.x;
      if (index < whole) y_quads[locate_y(index) / 4u] = STORED_QUAD(y_dtype)(quad);
    }
  }
  uint spare = whole + first / 4u;
  if (first < 12u && spare < params.y.count) store_y(locate_y(spare), compute(spare));
}
