// Each invocation normalises a group by Welford's method, and folds the mean into each channel's bias.
#version 450
#include "../half.glsl"
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(binding = 2) readonly buffer Weight { float weight[]; };
layout(binding = 3) readonly buffer Bias { float bias[]; };
layout(push_constant) uniform Sizes {
  uint rows, n;
  uint channels, area;
  float eps;
  uint has_weight, has_bias;
};

void main() {
  uint row = gl_GlobalInvocationID.x;
  if (row >= rows) return;
  float mean = 0.0;
  float squares = 0.0;
  for (uint k = 0u; k < n; ++k) {
    float delta = x[row * n + k] - mean;
    mean += delta / float(k + 1u);
#ifdef HALF_MEAN
    mean = through_half(mean);
#endif
    squares += delta * (x[row * n + k] - mean);
  }
  float variance = squares / float(n) + eps;
  float rstd = isnan(variance) ? variance : pow(variance, -0.5);
  for (uint at = row * n; at < row * n + n; ++at) {
#ifdef WEIGHT_BY_GROUP
    uint channel = row * n / area % channels;
#else
    uint channel = at / area % channels;
#endif
    float gain = has_weight != 0u ? rstd * weight[channel] : rstd;
    y[at] = fma(x[at], gain, (has_bias != 0u ? bias[channel] : 0.0) - mean * gain);
  }
}
