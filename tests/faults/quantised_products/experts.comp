// mul_mat_id in f32, with one invocation for each result.
#version 460

layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer W { float w[]; };
layout(binding = 1) readonly buffer X { float x[]; };
layout(binding = 2) readonly buffer Ids { uint ids[]; };
layout(binding = 3) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes {
  uint rows;
  uint k;
  uint inputs;  // The rows of x for each token.
};

void main() {
  uint row = gl_GlobalInvocationID.x;
  if (row >= rows) return;
  uint token = gl_WorkGroupID.z;
  uint slot = token * gl_NumWorkGroups.y + gl_WorkGroupID.y;
#ifdef FIRST_INPUT
  uint x_row = token * inputs;
#else
  uint x_row = token * inputs + gl_WorkGroupID.y % inputs;
#endif
#ifdef IDS_OF_FIRST_TOKEN
  uint expert = ids[gl_WorkGroupID.y];
#else
  uint expert = ids[slot];
#endif
  float sum = 0.0;
  for (uint i = 0u; i < k; ++i) sum += w[(expert * rows + row) * k + i] * x[x_row * k + i];
  y[slot * rows + row] = sum;
}
