// Copies one run of elements 16 bytes at a time, and the few that are left one by one.
#version 460
#include "ops/plan/glsl/tensor.glsl"

const uint kLanes = 128u;
const uint kVectorsEach = 4u;
const uint kPerVector = 128u / x_bits;

layout(local_size_x = kLanes) in;

layout(binding = 0) uniform Params {
  uint x_offset;  // In elements; both are multiples of kPerVector.
  uint y_offset;
  uint count;
} params;

INPUT(1, x)
OUTPUT(2, y)
layout(std430, binding = 3) readonly buffer SourceVectors { uvec4 x_vectors[]; };
layout(std430, binding = 4) writeonly buffer TargetVectors { uvec4 y_vectors[]; };

void main() {
  uint vectors = params.count / kPerVector;
  uint first = workgroup_index() * kLanes * kVectorsEach + gl_LocalInvocationID.x;
  if (first < vectors) {
    // Every load is issued before the first store, so that they are in flight together.
    uvec4 held[kVectorsEach];
    [[unroll]] for (uint i = 0u; i < kVectorsEach; ++i) {
      held[i] = x_vectors[params.x_offset / kPerVector + min(first + i * kLanes, vectors - 1u)];
    }
    [[unroll]] for (uint i = 0u; i < kVectorsEach; ++i) {
      if (first + i * kLanes < vectors) y_vectors[params.y_offset / kPerVector + first + i * kLanes] = held[i];
    }
  }
  if (first < params.count % kPerVector) {
    uint tail = vectors * kPerVector + first;
    store_y(params.y_offset + tail, load_x(params.x_offset + tail));
  }
}
