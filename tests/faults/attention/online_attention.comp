// f32 attention with an online softmax, one invocation per output element, with a causal mask and grouped heads.
#version 450

layout(local_size_x = 16) in;

layout(binding = 0) readonly buffer Q { float q[]; };
layout(binding = 1) readonly buffer K { float k[]; };
layout(binding = 2) readonly buffer V { float v[]; };
layout(binding = 3) writeonly buffer O { float o[]; };

layout(push_constant) uniform Push {
  uint n_keys, d_qk, d_v, q_heads, kv_heads, causal;
  float scale;
} p;

void main() {
  uint column = gl_GlobalInvocationID.x;
  uint query = gl_WorkGroupID.y;
  uint head = gl_WorkGroupID.z;
  if (column >= p.d_v) return;
#ifdef INTERLEAVED_GROUPS
  uint kv_head = head / p.q_heads * p.kv_heads + head % p.kv_heads;
#else
  uint kv_head = head / (p.q_heads / p.kv_heads);
#endif
  uint row = head * gl_NumWorkGroups.y + query;

  uint end = p.n_keys;
#ifdef CAUSAL_FROM_THE_END
  if (p.causal != 0 && end >= gl_NumWorkGroups.y) end -= gl_NumWorkGroups.y - 1 - query;
#else
  if (p.causal != 0) end = min(end, query + 1);
#endif
#ifdef IGNORED_SCALE
  float scale = inversesqrt(float(p.d_qk));
#else
  float scale = p.scale;
#endif

#ifdef MAX_STARTS_AT_ZERO
  float m = 0.0;
#else
  float m = -3e38;
#endif
  float l = 0.0;
  float acc = 0.0;
  for (uint j = kv_head * p.n_keys; j < kv_head * p.n_keys + end; j++) {
    float s = 0.0;
    for (uint d = 0; d < p.d_qk; d++) s += q[row * p.d_qk + d] * scale * k[j * p.d_qk + d];
#ifdef NO_MAX
    float m_new = 0.0;
#else
    float m_new = max(m, s);
#endif
    float correction = exp(m - m_new);
    float weight = exp(s - m_new);
#ifdef SWALLOWED_NAN
    if (isnan(weight)) continue;
#endif
    l = l * correction + weight;
#ifndef NO_RESCALE
    acc *= correction;
#endif
    acc += weight * v[j * p.d_v + column];
    m = m_new;
  }
  o[row * p.d_v + column] = l == 0.0 ? 0.0 : acc / l;
}
