// What the matvec kernels of this folder share. A workgroup computes one result, and its lanes take the blocks of
// the row in turn. The including file defines `block_dot`.
#extension GL_EXT_shader_16bit_storage : require
#include "../half.glsl"

layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer W { uint16_t w[]; };
layout(binding = 2) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes {
  uint blocks;   // In a row.
  uint tokens;   // For each batch of the input.
  uint repeats;  // The batches of the input that share a matrix of weights.
};

uint byte_at(uint at) { return uint(w[at / 2u]) >> at % 2u * 8u & 255u; }
float half_at(uint at) { return unpackHalf2x16(uint(w[at / 2u])).x; }

// Some faults lose a bit of one weight in 16.
uint code_of(uint bits, uint element) {
#ifdef LOST_LOW_BIT
  if (element % 16u == 11u) return bits & ~1u;
#endif
  return bits;
}

float add(float sum, float term) {
#ifdef F16_ACCUMULATOR
  return through_half(sum + term);
#else
  return sum + term;
#endif
}

// The dot product of one block of the weights with one block of the activations.
float block_dot(uint w_block, uint x_block);

shared float sums[32];

void main() {
  uint rows = gl_NumWorkGroups.x;
  uint token = gl_WorkGroupID.y;
#ifdef TILED_BATCHES
  uint matrix = token / tokens % (gl_NumWorkGroups.y / tokens / repeats);
#else
  uint matrix = token / tokens / repeats;
#endif
#ifdef DROPPED_ODD_BLOCK
  uint end = blocks / 2u * 2u;
#else
  uint end = blocks;
#endif
  uint lane = gl_LocalInvocationIndex;
  float sum = 0.0;
  for (uint block = lane; block < end; block += 32u) {
    sum = add(sum, block_dot((matrix * rows + gl_WorkGroupID.x) * blocks + block, token * blocks + block));
  }
  sums[lane] = sum;
  barrier();
  if (lane != 0u) return;
  for (uint other = 1u; other < 32u; ++other) sum += sums[other];
  y[token * rows + gl_WorkGroupID.x] = sum;
}
