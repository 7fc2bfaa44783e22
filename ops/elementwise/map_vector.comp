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
#define EACH_TURN [[unroll]] for (uint turn = 0u; turn < QUADS; ++turn)
#define EACH_LANE [[unroll]] for (uint lane = 0u; lane < 4u; ++lane)
#define HELD(t) PASTE(held_, STORED(t))
#define HELD_QUAD(t) PASTE(quad_, HELD(t))
#define STORED_QUAD(t) PASTE(quad_, STORED(t))

// Defines load_quads_x. Nothing is decoded inside a branch, because each load would then wait for the one before.
#define QUAD_INPUT(slot, x)                                                                              \
  layout(std430, binding = slot) readonly buffer x##_quad_block { STORED_QUAD(x##_dtype) x##_quads[]; }; \
  HELD_QUAD(x##_dtype) quad_of_##x(uint index) {                                                         \
    uint address = locate_##x(index);                                                                    \
    if (params.x.dims[0].y == 0u) return HELD_QUAD(x##_dtype)(HELD(x##_dtype)(x##_data[address]));       \
    return HELD_QUAD(x##_dtype)(x##_quads[address / 4u]);                                                \
  }                                                                                                      \
  void load_quads_##x(uint indices[QUADS], out work values[QUADS][4]) {                                  \
    HELD_QUAD(x##_dtype) quads[QUADS];                                                                   \
    if (params.x.rank == 1u && params.x.dims[0].y == 1u) {                                               \
      EACH_TURN quads[turn] = HELD_QUAD(x##_dtype)(x##_quads[(params.x.offset + indices[turn]) / 4u]);   \
    } else {                                                                                             \
      EACH_TURN quads[turn] = quad_of_##x(indices[turn]);                                                \
    }                                                                                                    \
    EACH_TURN EACH_LANE values[turn][lane] = to_work(DECODE(x##_dtype, quads[turn][lane]));              \
  }

layout(std430, binding = 1) writeonly buffer y_quad_block { STORED_QUAD(y_dtype) y_quads[]; };
LOCATOR(locate_y, params.y)
QUAD_INPUT(2, a)

#ifdef b_dtype
QUAD_INPUT(3, b)
#else
void load_quads_b(uint indices[QUADS], out work values[QUADS][4]) { EACH_TURN values[turn] = repeated(params.scalars[0]); }
#endif

#ifdef c_dtype
QUAD_INPUT(4, c)
#else
void load_quads_c(uint indices[QUADS], out work values[QUADS][4]) { EACH_TURN values[turn] = repeated(params.scalars[1]); }
#endif

void main() {
  uint whole = params.y.count & ~3u;
  uint first = 4u * (workgroup_index() * QUADS * gl_WorkGroupSize.x + gl_LocalInvocationID.x);
  if (first < whole) {
    uint indices[QUADS];
    EACH_TURN indices[turn] = min(first + turn * 4u * gl_WorkGroupSize.x, whole - 4u);
    work a[QUADS][4], b[QUADS][4], c[QUADS][4];
    load_quads_a(indices, a);
    load_quads_b(indices, b);
    load_quads_c(indices, c);
    EACH_TURN {
      HELD_QUAD(y_dtype) quad;
      EACH_LANE quad[lane] = HELD(y_dtype)(ENCODE(y_dtype, apply(a[turn][lane], b[turn][lane], c[turn][lane])));
      uint index = first + turn * 4u * gl_WorkGroupSize.x;
      if (index < whole) y_quads[locate_y(index) / 4u] = STORED_QUAD(y_dtype)(quad);
    }
  }
  uint spare = whole + first / 4u;
  if (first < 12u && spare < params.y.count) store_y(locate_y(spare), compute(spare));
}
