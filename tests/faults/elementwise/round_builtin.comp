#version 450
// round, through a built-in function.
// With FAULT: the shader uses round(), whose direction at a tie is the device's choice, where ties must go to even.
// Lines marked `here` are where the fault shows.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer B0 { float x[]; };
layout(binding = 1) writeonly buffer B1 { float y[]; };
layout(push_constant) uniform P { uint count; };

void main() {
  for (uint i = gl_GlobalInvocationID.x; i < count; i += 64 * gl_NumWorkGroups.x) {
#ifdef FAULT
    y[i] = round(x[i]);  // here
#else
    y[i] = roundEven(x[i]);
#endif
  }
}
