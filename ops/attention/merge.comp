// Combines the results of attention over parts of the keys (see glsl/work.glsl), and applies the sinks. The
// parts' logits are in units of `params.unit`.
#version 460
#define MORE_PARAMS Tensor y; uvec2 y_steps; uint width; uint y_aligned; uint parts; uint part_pitch; Real unit;
#include "ops/attention/glsl/logits.glsl"
#include "ops/attention/glsl/output.glsl"

// LANES invocations share four columns. Each loads AHEAD parts before it needs any of them.
const uint AHEAD = 4u;
const uint QUADS = 128u / LANES;
layout(local_size_x = 128) in;

layout(std430, binding = 4) readonly buffer Parts { Real4 quads[]; };

shared Real peaks[LANES][QUADS];
shared Real totals[LANES][QUADS];
shared Real4 sums[LANES][QUADS];

void main() {
  uint lane = gl_LocalInvocationIndex / QUADS;
  uint own = gl_LocalInvocationIndex % QUADS;
  uint pitch = params.part_pitch / 4u;
  uint row = (workgroup_index() * QUADS + own) / (pitch - 1u);
  uint quad = (workgroup_index() * QUADS + own) % (pitch - 1u);
  uint head = row / params.queries;
  bool exists = head < params.y.count;

  Real top = LOWEST;
  Real total = Real(0);
  Real4 sum = Real4(0);
  [[dont_unroll]] for (uint first = 0u; first < params.parts; first += LANES * AHEAD) {
    Real4 states[AHEAD];
    Real4 results[AHEAD];
    Real peak = top;
    [[unroll]] for (uint i = 0u; i < AHEAD; ++i) {
      uint part = first + lane + i * LANES;
      uint start = (row * params.parts + part) * pitch;
      states[i] = Real4(LOWEST, 0, 0, 0);
      results[i] = Real4(0);
      if (exists && part < params.parts) {
        states[i].xy = quads[start + pitch - 1u].xy;
        results[i] = quads[start + quad];
      }
    }
    [[unroll]] for (uint i = 0u; i < AHEAD; ++i) peak = max(peak, states[i].x);
    peaks[lane][own] = peak;
    barrier();
    [[unroll]] for (uint i = 0u; i < LANES; ++i) peak = max(peak, peaks[i][own]);
    Real decay = strict_exp((top - peak) * params.unit);
    top = peak;
    total *= decay;
    sum *= decay;
    [[unroll]] for (uint i = 0u; i < AHEAD; ++i) {
      Real weight = states[i].y * strict_exp((states[i].x - top) * params.unit);
      total += weight;
      sum += weight * results[i];
    }
    if (first + LANES * AHEAD < params.parts) barrier();
  }

  totals[lane][own] = total;
  sums[lane][own] = sum;
  barrier();
  if (lane != 0u || !exists) return;
  [[unroll]] for (uint i = 1u; i < LANES; ++i) {
    total += totals[i][own];
    sum += sums[i][own];
  }
  uint start = locate_y(head) + row % params.queries * params.y_steps.x;
  store_quad(start, quad * 4u, sum * share_of(top * params.unit, total, head));
}
