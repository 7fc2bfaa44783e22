// Each workgroup takes a row's softmax in three passes, with trees in shared memory.
#version 450
#include "../half.glsl"
#define LANES 64u
layout(local_size_x = LANES) in;
layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint rows; uint n; };
shared float partial[LANES];

float combine_lanes(float value, bool maximum) {
  uint lane = gl_LocalInvocationID.x;
  partial[lane] = value;
  barrier();
  for (uint reach = LANES / 2u; reach > 0u; reach /= 2u) {
    if (lane < reach) {
      float other = partial[lane + reach];
      partial[lane] = maximum ? max(partial[lane], other) : partial[lane] + other;
    }
    barrier();
  }
  float result = partial[0];
#ifndef REUSES_SHARED
  barrier();
#endif
  return result;
}

void main() {
  uint row = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
  if (row >= rows) return;
  uint first = row * n + gl_LocalInvocationID.x;
  uint end = row * n + n;

#if defined(STARTS_AT_ZERO)
  float top = 0.0;
#elif defined(STARTS_AT_HALF_LOWEST)
  float top = -65504.0;
#else
  float top = uintBitsToFloat(0xff800000u);
#endif
#ifdef MAXIMUM_OF_HEAD
  for (uint at = first; at < min(end, row * n + 1024u); at += LANES) top = max(top, x[at]);
#else
  for (uint at = first; at < end; at += LANES) top = max(top, x[at]);
#endif
  top = combine_lanes(top, true);
#ifdef NO_SHIFT
  top = 0.0;
#endif

  float sum = 0.0;
  for (uint at = first; at < end; at += LANES) {
#ifdef LAST_OF_LONG_ROW
    if (n > 4096u && at == end - 1u) break;
#endif
    sum += exp(x[at] - top);
#ifdef HALF_DENOMINATOR
    if (n >= 4096u) sum = through_half(sum);
#endif
  }
  sum = combine_lanes(sum, false);

#ifdef WRITES_PAST_END
  if (row == rows - 1u) end = row * n + (n + 3u) / 4u * 4u;
#endif
  for (uint at = first; at < end; at += LANES) {
    float term = exp(x[at] - top);
#ifdef KEEPS_TERMS_IN_INPUT
    x[at] = term;
#endif
    y[at] = term / sum;
  }
}
