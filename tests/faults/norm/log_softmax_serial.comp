// Each invocation takes a row's log_softmax by subtracting its logsumexp.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint rows; uint n; };

void main() {
  uint start = gl_GlobalInvocationID.x * n;
  if (gl_GlobalInvocationID.x >= rows) return;
  float top = x[start];
  for (uint k = 1u; k < n; ++k) top = max(top, x[start + k]);
  float sum = 0.0;
  for (uint k = 0u; k < n; ++k) sum += exp(x[start + k] - top);
  float log_sum_exp = isnan(sum) ? sum : top + log(sum);
  for (uint k = 0u; k < n; ++k) {
#ifdef LOG_OF_SOFTMAX
    y[start + k] = log(exp(x[start + k] - top) / sum);
#else
    y[start + k] = x[start + k] - log_sum_exp;
#endif
  }
}
