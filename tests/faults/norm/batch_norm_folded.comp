// One invocation per element, with the statistics folded into a gain and a shift.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(binding = 2) readonly buffer Weight { float weight[]; };
layout(binding = 3) readonly buffer Bias { float bias[]; };
layout(binding = 4) readonly buffer Mean { float mean[]; };
layout(binding = 5) readonly buffer Variance { float variance[]; };
layout(push_constant) uniform Sizes { uint count; uint channels; uint area; float eps; uint has_weight; uint has_bias; };

void main() {
  uint at = gl_GlobalInvocationID.x;
  if (at >= count) return;
#ifdef CHANNELS_LAST
  uint channel = at % channels;
#else
  uint channel = at / area % channels;
#endif
#ifdef EPS_AS_FLOOR
  float deviation = sqrt(max(variance[channel], eps));
#else
  float deviation = sqrt(variance[channel] + eps);
#endif
  float gain = (has_weight != 0u ? weight[channel] : 1.0) / deviation;
  y[at] = x[at] * gain + ((has_bias != 0u ? bias[channel] : 0.0) - mean[channel] * gain);
}
