// Hugging Face's rotation of queries and keys with given tables. One invocation writes one element of each.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Q { float q[]; };
layout(binding = 1) readonly buffer K { float k[]; };
layout(binding = 2) readonly buffer Cosines { float cosines[]; };
layout(binding = 3) readonly buffer Sines { float sines[]; };
layout(binding = 4) writeonly buffer QOut { float q_out[]; };
layout(binding = 5) writeonly buffer KOut { float k_out[]; };
layout(push_constant) uniform Sizes { uint q_count; uint k_count; uint q_heads; uint k_heads; uint tokens; uint width; uint dims; uint start; };

// The factors of an element and of its partner, and the partner's index.
vec2 factors(uint at, uint heads, out uint partner) {
  uint column = at % width;
  partner = at;
  if (column >= dims) return vec2(1.0, 0.0);
  bool second = column >= dims / 2u;
  partner = second ? at - dims / 2u : at + dims / 2u;
#ifdef IGNORES_START
  uint entry = at / width / heads % tokens * dims + column;
#else
  uint entry = (start + at / width / heads % tokens) * dims + column;
#endif
  return vec2(cosines[entry], second ? sines[entry] : -sines[entry]);
}

void main() {
  uint at = gl_GlobalInvocationID.x;
  uint partner;
  if (at < q_count) {
    vec2 turn = factors(at, q_heads, partner);
    q_out[at] = partner == at ? q[at] : q[at] * turn.x + q[partner] * turn.y;
  }
  if (at < k_count) {
#ifdef KEYS_WITH_QUERY_HEADS
    vec2 turn = factors(at, q_heads, partner);
#else
    vec2 turn = factors(at, k_heads, partner);
#endif
    k_out[at] = partner == at ? k[at] : k[at] * turn.x + k[partner] * turn.y;
  }
}
