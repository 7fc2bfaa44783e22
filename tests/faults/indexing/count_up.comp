// arange, with a run of elements for each invocation.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Range { float start, step; int count; };

void main() {
  int first = int(gl_GlobalInvocationID.x) * 256;
  precise float running = start + float(first) * step;
  for (int i = first; i < min(first + 256, count); ++i, running += step) {
#ifdef RUNNING_SUM
    y[i] = running;
#else
    y[i] = start + float(i) * step;
#endif
  }
}
