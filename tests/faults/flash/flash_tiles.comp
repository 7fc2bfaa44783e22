// Attention over an f16 cache, with one invocation for each output element. It takes the keys in tiles.
// With HALF it keeps the scaled query, the weights and the output in f16.
#version 450
#extension GL_EXT_shader_16bit_storage : require
#extension GL_GOOGLE_include_directive : require
#include "../half.glsl"

layout(local_size_x = 32) in;

layout(binding = 0) readonly buffer Q { float q[]; };
layout(binding = 1) readonly buffer K { float16_t k[]; };
layout(binding = 2) readonly buffer V { float16_t v[]; };
layout(binding = 3) readonly buffer M { float16_t mask[]; };
layout(binding = 4) readonly buffer S { float sinks[]; };
layout(binding = 5) writeonly buffer O { float o[]; };

layout(push_constant) uniform Push {
  uint keys, depth, width, heads, kv_heads, mask_heads, mask_batches, has_sinks;
  float scale, max_bias, softcap;
} p;

#ifdef HALF
#define narrow(x) through_half(x)
#else
#define narrow(x) (x)
#endif

const uint TILE = 8;
const float HIDDEN = uintBitsToFloat(0xff800000u);

float slope_of(uint head) {
  if (p.max_bias == 0.0) return 1.0;
#ifdef ONE_SERIES_OF_SLOPES
  return exp2(-p.max_bias * float(head + 1) / float(p.heads));
#else
  uint whole = 1u << findMSB(p.heads);
  float base = exp2(-p.max_bias / float(head < whole ? whole : 2 * whole));
  return pow(base, float(head < whole ? head + 1 : 2 * (head - whole) + 1));
#endif
}

float capped(float x) {
  if (p.softcap == 0.0) return x;
#ifdef OVERFLOWING_TANH
  float e = exp(2.0 * x / p.softcap);
  return p.softcap * (e - 1.0) / (e + 1.0);
#else
  return p.softcap * tanh(clamp(x / p.softcap, -15.0, 15.0));
#endif
}

float logit_of(uint row, uint slot, float bias) {
  float score = 0.0;
  for (uint d = 0; d < p.depth; d++) score += narrow(q[row * p.depth + d] * p.scale) * float(k[slot * p.depth + d]);
#if defined(CAP_AFTER_MASK)
  return capped(score + bias);
#elif defined(CAP_BEFORE_SCALE)
  return capped(score / p.scale) * p.scale + bias;
#else
  return capped(score) + bias;
#endif
}

void main() {
  uint column = gl_GlobalInvocationID.x;
  if (column >= p.width) return;
  uint head = gl_WorkGroupID.z % p.heads;
  uint batch = gl_WorkGroupID.z / p.heads;
  uint row = gl_WorkGroupID.z * gl_NumWorkGroups.y + gl_WorkGroupID.y;
#ifdef INTERLEAVED_GROUPS
  uint kv_head = head % p.kv_heads;
#else
  uint kv_head = head / (p.heads / p.kv_heads);
#endif
#ifdef GROUPED_MASK
  uint mask_head = head / (p.heads / max(p.mask_heads, 1));
#else
  uint mask_head = head % max(p.mask_heads, 1);
#endif
#ifdef SLOPE_OF_KV_HEAD
  float slope = slope_of(kv_head);
#else
  float slope = slope_of(head);
#endif
  uint first_slot = (batch * p.kv_heads + kv_head) * p.keys;
  uint mask_start = ((batch % p.mask_batches * p.mask_heads + mask_head) * gl_NumWorkGroups.y + gl_WorkGroupID.y) * p.keys;

  float top = -3e38;
  float total = 0.0;
  float sum = 0.0;
  for (uint first = 0; first < p.keys; first += TILE) {
    float logits[TILE];
    float peak = top;
    for (uint i = 0; i < TILE; i++) {
#ifdef DROPPED_LAST_KEY
      bool exists = first + i + 1 < max(p.keys, 2);
#else
      bool exists = first + i < p.keys;
#endif
      float bias = !exists ? HIDDEN : p.mask_heads > 0 ? float(mask[mask_start + first + i]) : 0.0;
      logits[i] = bias == HIDDEN ? HIDDEN : logit_of(row, first_slot + first + i, slope * bias);
      peak = max(peak, logits[i]);
    }
#ifdef TILE_SKIPPED_BY_FIRST_KEY
    if (logits[0] == HIDDEN) continue;
#endif
    float decay = exp(top - peak);
    top = peak;
#ifndef TOTAL_NOT_RESCALED
    total *= decay;
#endif
#ifndef SUM_NOT_RESCALED
    sum = narrow(sum * narrow(decay));
#endif
    for (uint i = 0; i < TILE && first + i < p.keys; i++) {
#ifndef READS_STALE_VALUES
      if (logits[i] == HIDDEN) continue;
#endif
      float weight = exp(logits[i] - top);
      total += weight;
      sum = narrow(sum + narrow(narrow(weight) * float(v[(first_slot + first + i) * p.width + column])));
    }
  }

  if (p.has_sinks != 0) {
#ifdef SCALED_SINK
    float sink = sinks[head] * p.scale;
#else
    float sink = sinks[head];
#endif
    float decay = exp(top - max(top, sink));
    total = total * decay + exp(sink - max(top, sink));
#ifndef SINK_DOES_NOT_RESCALE
    sum = narrow(sum * narrow(decay));
#endif
  }
  o[row * p.width + column] = total == 0.0 ? 0.0 : narrow(sum / total);
}
