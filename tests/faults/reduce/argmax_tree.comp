// Each workgroup finds a row's first maximum, and writes its index as i32.
#version 450
#define LANES 16u
#define NONE 0xffffffffu
layout(local_size_x = LANES) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { uint y[]; };
layout(push_constant) uniform Sizes { uint rows; uint n; };
shared uint winners[LANES];
uint start;

bool beats(uint challenger, uint holder) {
  if (challenger == NONE || holder == NONE) return holder == NONE;
  float a = x[start + challenger];
  float b = x[start + holder];
#ifndef IGNORES_NAN
  if (isnan(a) || isnan(b)) return isnan(a) && (!isnan(b) || challenger < holder);
#endif
#if defined(LAST_TIE)
  return a > b || (a == b && challenger > holder);
#elif defined(TIE_BY_LANE)
  return a > b;
#else
  return a > b || (a == b && challenger < holder);
#endif
}

void main() {
  uint row = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
  uint lane = gl_LocalInvocationID.x;
  if (row >= rows) return;
  start = row * n;
  uint best = NONE;
  for (uint k = lane; k < n; k += LANES) {
    if (beats(k, best)) best = k;
  }
  winners[lane] = best;
  barrier();
  if (lane != 0u) return;
#ifdef LOST_LANE
  for (uint other = 1u; other < LANES - 1u; ++other) {
#else
  for (uint other = 1u; other < LANES; ++other) {
#endif
    if (beats(winners[other], best)) best = winners[other];
  }
#ifdef SHORT_INDEX
  best &= 0xffffu;
#endif
  y[row] = best;
}
