// Attention over an f16 cache, split along the keys. The first pass writes each part's largest logit, sum of
// weights and weighted sum. The pass with MERGE combines them.
#version 450
#extension GL_EXT_shader_16bit_storage : require

layout(local_size_x = 32) in;

layout(binding = 0) readonly buffer Q { float q[]; };
layout(binding = 1) readonly buffer K { float16_t k[]; };
layout(binding = 2) readonly buffer V { float16_t v[]; };
layout(binding = 3) readonly buffer M { float16_t mask[]; };
layout(binding = 4) readonly buffer S { float sinks[]; };
layout(binding = 5) buffer Parts { vec4 states[]; };
layout(binding = 6) writeonly buffer O { float o[]; };

layout(push_constant) uniform Push {
  uint keys, depth, width, queries, heads, group, parts, has_sinks;
  float scale, max_bias, softcap;
} p;

const float HIDDEN = uintBitsToFloat(0xff800000u);
const float LOWEST = -3e38;

// A state holds the largest logit, the sum of weights and the weighted sum.
vec3 combined(vec3 a, vec3 b) {
  float top = max(a.x, b.x);
  return vec3(top, a.yz * exp(a.x - top) + b.yz * exp(b.x - top));
}

vec3 with_sink(vec3 state, uint head) { return p.has_sinks != 0 ? combined(state, vec3(sinks[head], 1.0, 0.0)) : state; }

void main() {
  uint column = gl_GlobalInvocationID.x;
  if (column >= p.width) return;
  uint row = gl_WorkGroupID.y;
  uint head = row / p.queries % p.heads;
  uint element = row * p.width + column;
  vec3 state = vec3(LOWEST, 0.0, 0.0);

#ifdef MERGE
  for (uint part = 0; part < p.parts; part++) {
    vec3 own = states[element * p.parts + part].xyz;
#if defined(MERGED_WITHOUT_RESCALING)
    state = vec3(max(state.x, own.x), state.yz + own.yz);
#elif defined(EMPTY_PART_DIVIDED)
    state = combined(state, vec3(own.x + log(own.y), 1.0, own.z / own.y));
#else
    state = combined(state, own);
#endif
  }
#ifndef SINK_IN_EVERY_PART
  state = with_sink(state, head);
#endif
  o[element] = state.y == 0.0 ? 0.0 : state.z / state.y;
#else
#ifdef PARTS_ROUNDED_DOWN
  uint length = p.keys / p.parts;
#else
  uint length = (p.keys + p.parts - 1) / p.parts;
#endif
  uint whole = 1u << findMSB(p.heads);
  float slope = exp2(-p.max_bias * (head < whole ? float(head + 1) : float(head - whole) + 0.5) / float(whole));
  uint mask_start = (row / p.queries / p.heads * p.queries + row % p.queries) * p.keys;
  for (uint key = gl_WorkGroupID.z * length; key < min((gl_WorkGroupID.z + 1) * length, p.keys); key++) {
    float bias = float(mask[mask_start + key]);
    if (bias == HIDDEN) continue;
    uint slot = row / p.queries / p.group * p.keys + key;
    float score = 0.0;
    for (uint d = 0; d < p.depth; d++) score += q[row * p.depth + d] * float(k[slot * p.depth + d]);
    score *= p.scale;
    if (p.softcap != 0.0) score = p.softcap * tanh(clamp(score / p.softcap, -15.0, 15.0));
    state = combined(state, vec3(score + slope * bias, 1.0, float(v[slot * p.width + column])));
  }
#ifdef SINK_IN_EVERY_PART
  state = with_sink(state, head);
#endif
  states[element * p.parts + gl_WorkGroupID.z] = vec4(state, 0.0);
#endif
}
