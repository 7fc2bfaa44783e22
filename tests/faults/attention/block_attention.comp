// f16 attention in the manner of a tensor-core kernel: blocks of keys, exp2, and weights rounded to f16. A
// workgroup takes one query, with an additive mask if there is one.
#version 450
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

#define BLOCK 64
#define LOG2_E 1.442695041

#ifdef F16_SCORES
#define DOT float16_t
#else
#define DOT float
#endif
#ifdef F16_ACCUMULATOR
#define SUM float16_t
#else
#define SUM float
#endif

layout(local_size_x = BLOCK) in;

layout(binding = 0) readonly buffer Query { float16_t query[]; };
layout(binding = 1) readonly buffer Key { float16_t key[]; };
layout(binding = 2) readonly buffer Value { float16_t value[]; };
layout(binding = 3) readonly buffer Mask { float16_t mask[]; };
layout(binding = 4) writeonly buffer Result { float16_t result[]; };

layout(push_constant) uniform Push {
  uint keys, dim, heads;
  uint has_mask, mask_batch, mask_head, mask_row;
  float scale;
};

shared float scores[BLOCK];

float score(uint head, uint row, uint j) {
  DOT dot = DOT(0.0);
  for (uint d = 0; d < dim; ++d) {
    dot += DOT(query[(head * gl_NumWorkGroups.x + row) * dim + d]) * DOT(key[(head * keys + j) * dim + d]);
  }
#ifdef MASK_OF_FIRST_HEAD
  uint mask_start = head / heads * mask_batch;
#else
  uint mask_start = head / heads * mask_batch + head % heads * mask_head;
#endif
  float bias = has_mask != 0 ? float(mask[mask_start + row * mask_row + j]) : 0.0;
#ifdef SCALED_MASK
  bias *= scale;
#endif
  return float(dot) * (scale * LOG2_E) + bias * LOG2_E;
}

void main() {
  uint lane = gl_LocalInvocationIndex;
  uint row = gl_WorkGroupID.x;
  uint head = gl_WorkGroupID.y;
#ifdef MAX_STARTS_AT_INFINITY
  float top = uintBitsToFloat(0xff800000u);
#else
  float top = -3e38;
#endif
  float total = 0.0;
  SUM sum = SUM(0.0);

  for (uint first = 0; first < keys; first += BLOCK) {
    uint count = min(BLOCK, keys - first);
#ifdef DROPPED_LAST_KEY
    if (first > 0 && count == 1) break;
#endif
    barrier();
    if (lane < count) scores[lane] = score(head, row, first + lane);
    barrier();

    float before = top;
    for (uint j = 0; j < count; ++j) top = max(top, scores[j]);
    total *= exp2(before - top);
    sum *= SUM(exp2(before - top));
    for (uint j = 0; j < count; ++j) {
      float weight = exp2(scores[j] - top);
      total += weight;
      sum += SUM(float16_t(weight)) * SUM(value[(head * keys + first + j) * dim + min(lane, dim - 1)]);
    }
  }
  if (lane < dim) result[(head * gl_NumWorkGroups.x + row) * dim + lane] = float16_t(total == 0.0 ? 0.0 : float(sum) / total);
}
