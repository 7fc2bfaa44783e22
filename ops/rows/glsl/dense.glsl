// One workgroup holds one contiguous row in registers. The aligned middle of the row is read as quads of four
// elements. The elements at its two ends, six at most, are read one by one, so that a row of any length can
// use vector loads. Each tensor is bound twice: as elements, and as quads. Define EXTRA_PARAMS before
// including this file.
#extension GL_KHR_shader_subgroup_arithmetic : require
#include "ops/rows/glsl/real.glsl"

layout(local_size_x_id = 0) in;

layout(binding = 0) uniform Params {
  uint rows;
  uint row_length;
  EXTRA_PARAMS
} params;

#if x_bits == 32
#define Quad vec4
vec4 unpack_quad(Quad quad) { return quad; }
Quad pack_quad(vec4 values) { return values; }
#else
#define Quad uvec2
#define FROM_BITS PASTE(x_dtype, _from_bits)
#define TO_BITS PASTE(x_dtype, _to_bits)
vec4 unpack_quad(Quad quad) {
  return vec4(FROM_BITS(quad.x & 0xffffu), FROM_BITS(quad.x >> 16), FROM_BITS(quad.y & 0xffffu),
              FROM_BITS(quad.y >> 16));
}
Quad pack_quad(vec4 v) { return Quad(TO_BITS(v.x) | TO_BITS(v.y) << 16, TO_BITS(v.z) | TO_BITS(v.w) << 16); }
#endif

#define QUADS(slot, access, x) layout(std430, binding = slot) access buffer x##_quad_block { Quad x##_quads[]; };
#define EACH_SLOT(slot) [[unroll]] for (uint slot = 0u; slot < kSlots; ++slot)

INPUT(1, x)
QUADS(2, readonly, x)
OUTPUT(3, y)

const uint kSlots = 8u;

uint row;
uint row_start;
uint head;  // The elements before the first quad.
uint quad_count;
vec4 held[kSlots];
float held_edge;

uint quad_number(uint slot) { return slot * gl_WorkGroupSize.x + gl_LocalInvocationID.x; }
bool has_quad(uint slot) { return quad_number(slot) < quad_count; }
uint quad_column(uint slot) { return head + 4u * quad_number(slot); }
uint quad_address(uint slot) { return (row_start + head) / 4u + quad_number(slot); }

uint edge_column() { return gl_LocalInvocationID.x + (gl_LocalInvocationID.x < head ? 0u : 4u * quad_count); }
bool has_edge() { return edge_column() < params.row_length; }

// Fills `held` and `held_edge`, and uses `padding` beyond the end of the row. Returns false if this workgroup
// has no row.
bool load_row(float padding) {
  row = workgroup_index();
  if (row >= params.rows) return false;
  row_start = row * params.row_length;
  head = min(0u - row_start & 3u, params.row_length);
  quad_count = (params.row_length - head) / 4u;
#if x_bits == 32
  EACH_SLOT(slot) {
    held[slot] = vec4(padding);
    if (has_quad(slot)) held[slot] = x_quads[quad_address(slot)];
  }
#else
  // Unpacking inside the branch would make each load wait for the one before.
  Quad stored[kSlots];
  EACH_SLOT(slot) {
    stored[slot] = pack_quad(vec4(padding));
    if (has_quad(slot)) stored[slot] = x_quads[quad_address(slot)];
  }
  EACH_SLOT(slot) held[slot] = unpack_quad(stored[slot]);
#endif
  held_edge = padding;
  if (has_edge()) held_edge = load_x(row_start + edge_column());
  return true;
}

// Each reduction in a shader uses its own array, selected by `turn`, so no barrier is needed between them.
shared float subgroup_results[2][gl_WorkGroupSize.x];

void post(uint turn, float subgroup_result) {
  if (subgroupElect()) subgroup_results[turn][gl_SubgroupID] = subgroup_result;
  barrier();
}

float row_sum(uint turn, vec4 quads, float edge) {
  post(turn, subgroupAdd((quads.x + quads.y) + (quads.z + quads.w) + edge));
  float sum = 0.0;
  for (uint group = 0u; group < gl_NumSubgroups; ++group) sum += subgroup_results[turn][group];
  return sum;
}

float held_sum(uint turn) {
  vec4 quads = ((held[0] + held[1]) + (held[2] + held[3])) + ((held[4] + held[5]) + (held[6] + held[7]));
  return row_sum(turn, quads, held_edge);
}

// With a NaN in the row, the result may be anything.
float held_max(uint turn) {
  vec4 quads = held[0];
  EACH_SLOT(slot) quads = max(quads, held[slot]);
  post(turn, subgroupMax(max(max(max(quads.x, quads.y), max(quads.z, quads.w)), held_edge)));
  float top = subgroup_results[turn][0];
  for (uint group = 1u; group < gl_NumSubgroups; ++group) top = max(top, subgroup_results[turn][group]);
  return top;
}
