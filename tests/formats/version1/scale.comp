#version 450
layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer From { float x[]; };
layout(binding = 1) writeonly buffer To { float y[]; };
layout(binding = 2) uniform Size { uint count; };
layout(push_constant) uniform Params { float factor; };

void main() {
  for (uint i = gl_GlobalInvocationID.x; i < count; i += gl_NumWorkGroups.x * LANES) y[i] = x[i] * factor;
}
