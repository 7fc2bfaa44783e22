// Attention over q8_0 keys and q4_0 values, with one invocation for each output element. It applies a key's
// scale once for each block.
#version 450
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require

layout(local_size_x = 32) in;

struct KeyBlock { float16_t scale; int8_t codes[32]; };
struct ValueBlock { float16_t scale; uint8_t codes[16]; };

layout(binding = 0) readonly buffer Q { float q[]; };
layout(binding = 1) readonly buffer K { KeyBlock k[]; };
layout(binding = 2) readonly buffer V { ValueBlock v[]; };
layout(binding = 3) readonly buffer M { float16_t mask[]; };
layout(binding = 4) writeonly buffer O { float o[]; };

layout(push_constant) uniform Push {
  uint keys, blocks, group;
  float scale;
} p;

float score_of(uint row, uint slot) {
  float score = 0.0;
  for (uint block = 0; block < p.blocks; block++) {
    float sum = 0.0;
    for (uint i = 0; i < 32; i++) {
      int code = int(k[slot * p.blocks + block].codes[i]);
#ifdef LOST_LOW_BIT
      if (i % 16 == 15) code &= ~1;
#endif
      sum += q[(row * p.blocks + block) * 32 + i] * float(code);
    }
#ifdef SCALE_OF_FIRST_BLOCK
    score += sum * float(k[slot * p.blocks].scale);
#else
    score += sum * float(k[slot * p.blocks + block].scale);
#endif
  }
  return score * p.scale;
}

float value_of(uint block, uint i) {
#ifdef ADJACENT_NIBBLES
  uint code = uint(v[block].codes[i / 2]) >> (i % 2 * 4) & 15;
#else
  uint code = uint(v[block].codes[i % 16]) >> (i / 16 * 4) & 15;
#endif
  return float(v[block].scale) * (float(code) - 8.0);
}

void main() {
  uint row = gl_WorkGroupID.z * gl_NumWorkGroups.y + gl_WorkGroupID.y;
  float top = -3e38;
  float total = 0.0;
  float sum = 0.0;
  for (uint key = 0; key < p.keys; key++) {
    float bias = float(mask[gl_WorkGroupID.y * p.keys + key]);
    if (isinf(bias)) continue;
    uint slot = gl_WorkGroupID.z / p.group * p.keys + key;
    float logit = score_of(row, slot) + bias;
    float decay = exp(top - max(top, logit));
    top = max(top, logit);
    total = total * decay + exp(logit - top);
    sum = sum * decay + exp(logit - top) * value_of(slot * p.blocks + gl_WorkGroupID.x, gl_LocalInvocationID.x);
  }
  o[row * p.blocks * 32 + gl_GlobalInvocationID.x] = total == 0.0 ? 0.0 : sum / total;
}
