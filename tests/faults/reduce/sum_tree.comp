// Each workgroup sums a row: a strided loop, then a tree in shared memory.
#version 450
#include "../half.glsl"
#define LANES 64u
layout(local_size_x = LANES) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint rows; uint n; };
shared float partial[LANES];

void main() {
#ifdef ONE_DIM_GRID
  uint row = gl_WorkGroupID.x;
#else
  uint row = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
#endif
  uint lane = gl_LocalInvocationID.x;
  if (row >= rows) return;
#ifdef EMPTY_ROW
  if (n == 0u) return;
#endif

  uint end = n;
#if defined(DROPPED_REMAINDER)
  if (n > LANES) end = n / LANES * LANES;
#elif defined(LAST_OF_LONG_ROW)
  if (n > 4096u) end = n - 1u;
#elif defined(READS_PAST_ROW)
  end = (n + 3u) / 4u * 4u;
#endif
  float sum = 0.0;
  for (uint k = lane; k < end; k += LANES) sum += x[row * n + k];
#ifdef HALF_PARTIALS
  sum = through_half(sum);
#endif
  partial[lane] = sum;
  for (uint reach = LANES / 2u; reach > 0u; reach /= 2u) {
#ifndef NO_BARRIER
    barrier();
#endif
    if (lane < reach) partial[lane] += partial[lane + reach];
  }
#ifdef ACCUMULATES
  if (lane == 0u) y[row] += partial[0];
#else
  if (lane == 0u) y[row] = partial[0];
#endif
}
