// softplus, as PyTorch documents it.
#version 450

layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer Input { float x[]; };
layout(binding = 1) writeonly buffer Output { float y[]; };
layout(binding = 2) uniform Settings { uint n; float beta; float threshold; };

void main() {
  uint i = gl_GlobalInvocationID.x;
  if (i >= n) return;
  float t = beta * x[i];
#if defined(UNSCALED_THRESHOLD)
  bool linear = x[i] > threshold;
#elif defined(FIXED_THRESHOLD)
  bool linear = t > 20.0;
#else
  bool linear = t > threshold;
#endif
  y[i] = linear || isnan(t) ? x[i] : log(1.0 + exp(t)) / beta;
}
