// f32 softmax with a scale, an f16 mask, ALiBi, a soft cap and sinks, with one invocation for each row.
#version 450
#extension GL_EXT_shader_16bit_storage : require

layout(local_size_x = 8) in;

layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer M { float16_t mask[]; };
layout(binding = 2) readonly buffer S { float sinks[]; };
layout(binding = 3) writeonly buffer Y { float y[]; };

layout(push_constant) uniform Push {
  uint rows, keys, queries, heads, mask_heads, mask_batches, has_sinks;
  float scale, max_bias, softcap;
} p;

float logit_of(uint at, float bias) {
  float score = x[at] * p.scale;
  if (p.softcap != 0.0) score = p.softcap * tanh(clamp(score / p.softcap, -15.0, 15.0));
#ifdef SCALED_MASK
  bias *= p.scale;
#endif
  return score + bias;
}

void main() {
  uint row = gl_GlobalInvocationID.x;
  if (row >= p.rows) return;
  uint head = row / p.queries % p.heads;
  uint batch = row / p.queries / p.heads;
  uint mask_start = ((batch % p.mask_batches * p.mask_heads + head % p.mask_heads) * p.queries + row % p.queries) * p.keys;
#ifdef POWER_OF_TWO_ABOVE
  uint whole = 1u << findMSB(2 * p.heads - 1);
#else
  uint whole = 1u << findMSB(p.heads);
#endif
  float slope = exp2(-p.max_bias * (head < whole ? float(head + 1) : float(head - whole) + 0.5) / float(whole));
#define LOGIT(key) logit_of(row * p.keys + key, slope * float(mask[mask_start + key]))

  float sink = p.has_sinks != 0 ? sinks[head] : uintBitsToFloat(0xff800000u);
#ifdef MAXIMUM_WITHOUT_SINK
  float top = uintBitsToFloat(0xff800000u);
#else
  float top = sink;
#endif
  for (uint key = 0; key < p.keys; key++) top = max(top, LOGIT(key));
  float total = exp(sink - top);
  for (uint key = 0; key < p.keys; key++) total += exp(LOGIT(key) - top);
  for (uint key = 0; key < p.keys; key++) y[row * p.keys + key] = exp(LOGIT(key) - top) / total;
}
