// The main function of a kernel on dense buffers of one shape. Before including this, define IN and OUT, the
// element types, and `OUT op(IN x)`; or BINARY and `OUT op(IN a, IN b)`.
layout(local_size_x = 256) in;
layout(binding = 0) writeonly buffer Y { OUT y[]; };
layout(binding = 1) readonly buffer A { IN a[]; };
#ifdef BINARY
layout(binding = 2) readonly buffer B { IN b[]; };
#endif
layout(push_constant) uniform Count { uint count; };

void main() {
  for (uint i = gl_GlobalInvocationID.x; i < count; i += gl_NumWorkGroups.x * 256) {
#ifdef BINARY
    y[i] = op(a[i], b[i]);
#else
    y[i] = op(a[i]);
#endif
  }
}
