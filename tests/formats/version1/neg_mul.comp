#version 450
layout(binding = 0) buffer Values { float x[]; };
layout(binding = 1) readonly buffer Weights { float w[]; };
layout(push_constant) uniform Params { uint columns; };

void main() { x[gl_WorkGroupID.x] *= -w[gl_WorkGroupID.x % columns]; }
