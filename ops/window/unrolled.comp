// A convolution or, with MAX_POOL, a max pooling, for a window whose shape is known when the shader is compiled. An
// invocation computes a block of outputs of one channel, and loads each input of their windows once. Sizes of
// type uvec2 are for the columns and the rows.
#version 460
#include "ops/plan/glsl/divisor.glsl"
#include "ops/plan/glsl/float_bits.glsl"
#include "ops/plan/glsl/tensor.glsl"

layout(local_size_x = 128) in;

const uvec2 kKernel = uvec2(KERNEL);
const uvec2 kStride = uvec2(STRIDE);
const uvec2 kDilation = uvec2(DILATION);
const uvec2 kBlock = uvec2(BLOCK);
const uvec2 kReach = (kBlock - 1u) * kStride + (kKernel - 1u) * kDilation + 1u;

layout(binding = 0) uniform Params {
  Divisor inner_channels;  // Neighbouring invocations take the channels if they are neighbours in memory. Else 1.
  uint count;              // Of the invocations.
  Divisor blocks_across;
  uint x_offset;
  Divisor blocks_down;
  uint y_offset;
  Divisor outer_channels;
  uint depth;
  Divisor filters;
  uvec4 x_steps;  // For a column, a row, a channel and a batch.
  uvec4 y_steps;
  uvec2 inputs;
  uvec2 outputs;
  uvec2 padding;
#ifndef MAX_POOL
  uint weight_offset;
  uint group_step;
  uvec4 weight_steps;  // For a column, a row, a channel and a filter.
  uint has_bias;
  uint bias_offset;
  uint bias_step;
#endif
} params;

INPUT(1, x)
OUTPUT(2, y)

#ifdef MAX_POOL

#define NOTHING (-FLOAT_INFINITY)

float start_of(uint channel) { return NOTHING; }
void load_weights(uint group, uint member, uint channel) {}

// The taps come in row-major order, so the first of equals stays.
float take(float best, float x, uint row, uint column) { return is_nan(x) || (!is_nan(best) && x > best) ? x : best; }

#else

INPUT(3, weight)
INPUT(4, bias)

#define NOTHING 0.0

float weights[kKernel.y][kKernel.x];

float start_of(uint channel) {
  return params.has_bias != 0u ? load_bias(params.bias_offset + channel * params.bias_step) : 0.0;
}

void load_weights(uint group, uint member, uint channel) {
  uvec4 steps = params.weight_steps;
  uint start = params.weight_offset + group * params.group_step + member * steps.w + channel * steps.z;
  [[unroll]] for (uint row = 0u; row < kKernel.y; ++row) {
    [[unroll]] for (uint column = 0u; column < kKernel.x; ++column) {
      weights[row][column] = load_weight(start + row * steps.y + column * steps.x);
    }
  }
}

float take(float sum, float x, uint row, uint column) { return fma(x, weights[row][column], sum); }

#endif

float results[kBlock.y][kBlock.x];

// Gives one row of inputs to each output whose window holds it.
void take_row(uint input_row, float inputs[kReach.x]) {
  [[unroll]] for (uint row = 0u; row < kBlock.y; ++row) {
    uint reach = input_row - row * kStride.y;
    if (reach % kDilation.y != 0u || reach / kDilation.y >= kKernel.y) continue;
    [[unroll]] for (uint i = 0u; i < kBlock.x * kKernel.x; ++i) {
      uint column = i % kBlock.x;
      uint tap = i / kBlock.x;
      float x = inputs[column * kStride.x + tap * kDilation.x];
      results[row][column] = take(results[row][column], x, reach / kDilation.y, tap);
    }
  }
}

// `first` may be in the padding, and then it and the address wrap. The loads of 16-bit floats are decoded outside
// their branches, so that none waits for the one before.
void take_plane(uvec2 first, uint address) {
  [[unroll]] for (uint row = 0u; row < kReach.y; ++row) {
    float inputs[kReach.x];
    [[unroll]] for (uint column = 0u; column < kReach.x; ++column) {
      bool inside = all(lessThan(first + uvec2(column, row), params.inputs));
      uint at = address + row * params.x_steps.y + column * params.x_steps.x;
#if x_bits == 16
      uint bits = PASTE(x_dtype, _to_bits)(NOTHING);
      if (inside) bits = uint(x_data[at]);
      inputs[column] = PASTE(x_dtype, _from_bits)(bits);
#else
      inputs[column] = NOTHING;
      if (inside) inputs[column] = load_x(at);
#endif
    }
    take_row(row, inputs);
  }
}

// The device rounds to f16. Rounding with integer instructions would add a fifth to the time.
void store_result(uint address, float y) {
#ifdef Y_F16
  y_data[address] = uint16_t(packHalf2x16(vec2(y, 0.0)));
#else
  store_y(address, y);
#endif
}

uint address_of(uvec4 at, uvec4 steps) { return at.x * steps.x + at.y * steps.y + at.z * steps.z + at.w * steps.w; }

void main() {
  uint batch = workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  if (batch >= params.count) return;
  uint channel = take_digit(batch, params.inner_channels);
  uvec2 corner;
  corner.x = take_digit(batch, params.blocks_across) * kBlock.x;
  corner.y = take_digit(batch, params.blocks_down) * kBlock.y;
  channel += take_digit(batch, params.outer_channels);
  uint group = channel;
  uint member = take_digit(group, params.filters);

  float start = start_of(channel);
  [[unroll]] for (uint i = 0u; i < kBlock.x * kBlock.y; ++i) results[i / kBlock.x][i % kBlock.x] = start;
  uvec2 first = corner * kStride - params.padding;
  uint plane = params.x_offset + address_of(uvec4(first, group * params.depth, batch), params.x_steps);
  [[dont_unroll]] for (uint i = 0u; i < params.depth; ++i) {
    load_weights(group, member, i);
    take_plane(first, plane + i * params.x_steps.z);
  }

  uint address = params.y_offset + address_of(uvec4(corner, channel, batch), params.y_steps);
  [[unroll]] for (uint i = 0u; i < kBlock.x * kBlock.y; ++i) {
    uvec2 at = uvec2(i % kBlock.x, i / kBlock.x);
    if (all(lessThan(corner + at, params.outputs))) {
      store_result(address + at.y * params.y_steps.y + at.x * params.y_steps.x, results[at.y][at.x]);
    }
  }
}
