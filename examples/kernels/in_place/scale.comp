#version 450
// Multiplies a buffer by a constant, in place.

layout(local_size_x = 256) in;
layout(binding = 0) buffer Values { float x[]; };
layout(push_constant) uniform Params {
  uint count;
  float factor;
};

void main() {
  for (uint i = gl_GlobalInvocationID.x; i < count; i += gl_NumWorkGroups.x * 256) x[i] *= factor;
}
