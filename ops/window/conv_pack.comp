// Copies a convolution's input or weight, so that the terms of each pixel are aligned runs of 16 bytes, padded with
// zeros. The terms are a group's channels, for each of a few taps along the row. An invocation writes one run: of
// eight f16 elements if HALVES is defined, and otherwise of four f32.
#version 460
#include "ops/plan/glsl/divisor.glsl"
#include "ops/plan/glsl/tensor.glsl"

layout(local_size_x = 128) in;

layout(binding = 0) uniform Params {
  Divisor together;  // This many neighbouring invocations write runs of one pixel.
  uint count;        // Of the invocations.
  Divisor width;     // Of the copy.
  uint offset;
  Divisor height;
  uint channel_step;
  Divisor turns;  // The runs of a pixel, divided by `together`.
  uint runs;
  Divisor groups;
  uint terms;
  Divisor depth;
  uint inputs;  // In a row of x.
  uvec4 steps;  // Of x, for a column, a row, a group and a batch.
  uint stride;
  uint padding;
  uint dilation;
} params;

INPUT(1, x)
layout(std430, binding = 2) writeonly buffer Copy { uvec4 copy[]; };

#ifdef HALVES
const uint RUN = 8u;
uint bits_at(uint address) { return uint(x_data[address]); }
#else
const uint RUN = 4u;
uint bits_at(uint address) { return floatBitsToUint(load_x(address)); }
#endif

void main() {
  uint index = workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  if (index >= params.count) return;
  uint run = take_digit(index, params.together);
  uint column = take_digit(index, params.width);
  uint row = take_digit(index, params.height);
  run += take_digit(index, params.turns) * params.together.x;
  if (run >= params.runs) return;
  uint place = ((index * params.height.x + row) * params.width.x + column) * params.runs + run;
  uint group = take_digit(index, params.groups);
  uint start = params.offset + row * params.steps.y + group * params.steps.z + index * params.steps.w;

  uint tap = run * RUN;
  uint channel = take_digit(tap, params.depth);
  uint at = column * params.stride + tap * params.dilation - params.padding;
  uint bits[RUN];
  [[unroll]] for (uint i = 0u; i < RUN; ++i) {
    bits[i] = 0u;
    if (run * RUN + i < params.terms && at < params.inputs) {
      bits[i] = bits_at(start + at * params.steps.x + channel * params.channel_step);
    }
    bool next_tap = ++channel == params.depth.x;
    channel = next_tap ? 0u : channel;
    at += next_tap ? params.dilation : 0u;
  }
  uvec4 words = uvec4(0u);
  [[unroll]] for (uint i = 0u; i < RUN; ++i) words[i * 4u / RUN] |= bits[i] << i * 128u / RUN % 32u;
  copy[place] = words;
}
