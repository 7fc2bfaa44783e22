// ExecuTorch's attention at a position in a cache, in f32, with one invocation for each output element.
#version 450

layout(local_size_x = 32) in;

layout(binding = 0) readonly buffer Q { float q[]; };
layout(binding = 1) readonly buffer K { float k[]; };
layout(binding = 2) readonly buffer V { float v[]; };
layout(binding = 3) writeonly buffer O { float o[]; };

layout(push_constant) uniform Push {
  uint queries, slots, kv_heads, depth, start, causal;
} p;

void main() {
  uint column = gl_GlobalInvocationID.x;
  if (column >= p.depth) return;
  uint query = gl_WorkGroupID.z % p.queries;
  uint row = gl_WorkGroupID.z * gl_NumWorkGroups.y + gl_WorkGroupID.y;
  uint kv_head = gl_WorkGroupID.y / (gl_NumWorkGroups.y / p.kv_heads);
  uint used = p.start + p.queries;
#ifdef CAUSAL_FROM_SLOT_ZERO
  uint end = p.causal != 0 ? query + 1 : used;
#else
  uint end = p.causal != 0 ? p.start + query + 1 : used;
#endif
#ifdef PADDED_TO_FOUR
  uint read = min((used + 3) / 4 * 4, p.slots);
#else
  uint read = used;
#endif

  float top = -3e38;
  float total = 0.0;
  float sum = 0.0;
  for (uint key = 0; key < read; key++) {
    uint start = ((gl_WorkGroupID.z / p.queries * p.slots + key) * p.kv_heads + kv_head) * p.depth;
    float score = 0.0;
    for (uint d = 0; d < p.depth; d++) score += q[row * p.depth + d] * k[start + d];
    score = key < end ? score * inversesqrt(float(p.depth)) : uintBitsToFloat(0xff800000u);
    float decay = exp(top - max(top, score));
    top = max(top, score);
    total = total * decay + exp(score - top);
    sum = sum * decay + exp(score - top) * v[start + column];
  }
  o[row * p.depth + column] = sum / total;
}
