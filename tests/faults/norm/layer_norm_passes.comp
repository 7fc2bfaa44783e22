// Each workgroup normalises a row in two passes, with subgroup sums.
#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#define LANES 16u
layout(local_size_x = LANES) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(binding = 2) readonly buffer Weight { float weight[]; };
layout(binding = 3) readonly buffer Bias { float bias[]; };
layout(push_constant) uniform Sizes { uint rows; uint n; float eps; uint has_weight; uint has_bias; };
shared float sums[LANES];

float average(float own) {
  own = subgroupAdd(own);
  barrier();
  if (subgroupElect()) sums[gl_SubgroupID] = own;
  barrier();
  float total = 0.0;
  for (uint group = 0u; group < gl_NumSubgroups; ++group) total += sums[group];
  return total / float(n);
}

void main() {
  uint row = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
  uint lane = gl_LocalInvocationID.x;
  if (row >= rows) return;
  uint summed = n;
#ifdef LAST_OF_LONG_ROW
  if (n > 4096u) summed = n - 1u;
#endif

  float sum = 0.0;
  for (uint k = lane; k < summed; k += LANES) sum += x[row * n + k];
  float mean = average(sum);

  float squares = 0.0;
#if defined(ONE_PASS)
  for (uint k = lane; k < summed; k += LANES) squares += x[row * n + k] * x[row * n + k];
  float variance = max(average(squares) - mean * mean, 0.0);
#else
  for (uint k = lane; k < summed; k += LANES) squares += (x[row * n + k] - mean) * (x[row * n + k] - mean);
#ifdef SPARE_LANES
  if (lane >= n) squares = mean * mean;
#endif
  float variance = average(squares);
#endif
#ifdef UNBIASED
  variance *= float(n) / float(max(n - 1u, 1u));
#endif

#if defined(EPS_OUTSIDE)
  float deviation = sqrt(variance) + eps;
#elif defined(FIXED_EPS)
  float deviation = sqrt(variance + 1e-5);
#else
  float deviation = sqrt(variance + eps);
#endif
  for (uint k = lane; k < n; k += LANES) {
    float value = (x[row * n + k] - mean) / deviation;
    if (has_weight != 0u) value *= weight[k];
    if (has_bias != 0u) value += bias[k];
    y[row * n + k] = value;
  }
}
