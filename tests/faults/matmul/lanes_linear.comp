// An f16 linear layer: one workgroup per output, f32 partial sums in each lane, and a tree over them.
#version 450
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

const uint LANES = 32;
layout(local_size_x = LANES) in;

layout(binding = 0) readonly buffer Input { float16_t x[]; };
layout(binding = 1) readonly buffer Weight { float16_t w[]; };
layout(binding = 2) readonly buffer Bias { float16_t bias[]; };
layout(binding = 3) writeonly buffer Output { float16_t y[]; };

layout(push_constant) uniform Push {
  uint features;
  uint has_bias;
} push;

shared float sums[LANES];

void main() {
  const uint lane = gl_LocalInvocationID.x;
  const uint neuron = gl_WorkGroupID.x;
  const uint token = gl_WorkGroupID.y;
#ifdef ROW_CUT
  const uint end = min(push.features, 4096);
#else
  const uint end = push.features;
#endif

#ifdef F16_ACCUMULATOR
#define ACCUMULATOR float16_t
#else
#define ACCUMULATOR float
#endif
  ACCUMULATOR own = ACCUMULATOR(0.0);
  for (uint i = lane; i < end; i += LANES) {
#ifdef F16_PRODUCTS
    precise float16_t product = x[token * push.features + i] * w[neuron * push.features + i];
#else
    float product = float(x[token * push.features + i]) * float(w[neuron * push.features + i]);
#endif
    own += ACCUMULATOR(product);
  }
  sums[lane] = float(own);
#ifdef LOST_LANE
  if (lane == LANES - 1) sums[lane] = 0.0;
#endif
  for (uint reach = LANES / 2; reach > 0; reach >>= 1) {
    barrier();
    if (lane < reach) sums[lane] += sums[lane + reach];
  }
  if (lane != 0) return;

  float sum = sums[0];
#ifdef BIAS_BY_ROW
  if (push.has_bias != 0) sum += float(bias[token]);
#else
  if (push.has_bias != 0) sum += float(bias[neuron]);
#endif
#ifdef SATURATES
  if (abs(sum) > 65504.0) sum = sign(sum) * 65504.0;
#endif
  y[token * gl_NumWorkGroups.x + neuron] = float16_t(sum);
}
