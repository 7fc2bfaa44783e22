// A convolution as an implicit matrix product, for each group, of the filters and the output pixels of the whole
// batch: see ops/matmul/tiles/frame.glsl. The terms of a sum are the taps, and within a tap the channels. In both
// factors the channels consist of aligned runs, and their strides count runs. With PIXELS_ACROSS the pixels are
// the columns of the product, and otherwise they are its rows.
//
// A TRANSPOSED convolution is one product for each phase. The outputs of a phase are a stride apart, and so they
// all use the same taps.
#version 460
#include "ops/matmul/tiles/frame.glsl"

// The members of type uvec2 are for the columns and the rows.
layout(binding = 0) uniform Params {
  TILE_MEMBERS
  uvec2 inputs;
  uvec2 stride;
  uvec2 padding;
  uvec2 input_step;  // From one tap to the next. A negative step wraps.
  uvec2 kernel;
  Divisor groups;
  uint filters;
  Divisor width;  // Of the output, or of one phase of it.
  uint x_offset;
  Divisor height;
  uint y_offset;
  Divisor channel_runs;
  uint weight_offset;
  Divisor row_taps;  // The most taps that a phase has in one row of the kernel.
  uint bias_offset;
  uvec4 x_steps;  // For a column, a row, a group and a batch.
  uvec4 y_steps;  // For a column, a row, a channel and a batch.
  uvec2 weight_steps;  // For a filter and a group.
  uint bias_step;
#ifdef TRANSPOSED
  Divisor fewer_row_taps;  // One less than row_taps.
  uvec2 outputs;
  uvec2 dilation;
  uvec2 tap_step;
#endif
} params;

#include "ops/matmul/tiles/operands.glsl"

#ifdef PIXELS_ACROSS
#define run_of_weight run_of_a
#define run_of_x run_of_b
#else
#define run_of_x run_of_a
#define run_of_weight run_of_b
#endif

uint group;
Divisor row_taps;

#ifdef TRANSPOSED

#define RUNS_VARY

uvec2 first_tap;
uvec2 first_output;
uvec2 first_input;  // What the first tap of the first output reads.

// Tap t takes input i to the output i * stride + t * dilation - padding. The taps that are tap_step apart reach
// the same outputs. If the stride and the dilation have a common factor, some phases have no tap.
uvec2 open_phase(uint index) {
  uvec2 phase = uvec2(index % params.stride.x, index / params.stride.x);
  first_tap = phase % params.tap_step;
  uvec2 reached = first_tap * params.dilation + phase / params.tap_step;
  first_output = (reached + params.stride - params.padding % params.stride) % params.stride;
  first_input = (first_output + params.padding) / params.stride - reached / params.stride;
  uvec2 taps = (params.kernel + params.tap_step - 1u - first_tap) / params.tap_step;
  return all(lessThan(phase, params.tap_step)) ? taps : uvec2(0u);
}

uvec2 input_of(uvec2 pixel) { return first_input + pixel; }

#else

uvec2 input_of(uvec2 pixel) { return pixel * params.stride - params.padding; }

#endif

uint open_batch(uint batch) {
  group = take_digit(batch, params.groups);
  row_taps = params.row_taps;
  uvec2 taps = params.kernel;
#ifdef TRANSPOSED
  taps = open_phase(batch);
  if (taps.x < row_taps.x) row_taps = params.fewer_row_taps;
#endif
  return taps.x * taps.y * params.channel_runs.x;
}

// A pixel's column, row and batch.
uvec3 place_of(uint pixel) {
  uint column = take_digit(pixel, params.width);
  uint row = take_digit(pixel, params.height);
  return uvec3(column, row, pixel);
}

// The first tap of a pixel. It may be in the padding, and its coordinates and address then wrap.
struct Window {
  uvec2 at;
  uint address;
};

Window window_of(uint pixel) {
  uvec3 place = place_of(pixel);
  uvec2 at = input_of(place.xy);
  uvec4 parts = uvec4(at, group, place.z) * params.x_steps;
  return Window(at, params.x_offset + parts.x + parts.y + parts.z + parts.w);
}

uint filter_of(uint member) {
  return params.weight_offset + member * params.weight_steps.x + group * params.weight_steps.y;
}

// A run, relative to the start of a window or a filter.
struct Terms {
  uvec2 at;
  uint in_x;
  uint in_filter;
};

Terms terms_at(uint run) {
  uvec2 tap = uvec2(0u, run);
  uint channels = take_digit(tap.y, params.channel_runs);
  tap.x = take_digit(tap.y, row_taps);
  uvec2 at = tap * params.input_step;
#ifdef TRANSPOSED
  tap = first_tap + tap * params.tap_step;
  run = (tap.y * params.kernel.x + tap.x) * params.channel_runs.x + channels;
#endif
  return Terms(at, at.x * params.x_steps.x + at.y * params.x_steps.y + channels, run);
}

Run read_x(Window window, Terms terms) {
  Run run = Run(0);
  if (all(lessThan(window.at + terms.at, params.inputs))) run = run_of_x(window.address + terms.in_x);
  return run;
}

Run read_weight(uint start, Terms terms) { return run_of_weight(start + terms.in_filter); }

Line output_pixel(uint pixel) {
  uvec3 place = place_of(pixel);
  bool inside = true;
#ifdef TRANSPOSED
  place.xy = first_output + place.xy * params.stride;
  inside = all(lessThan(place.xy, params.outputs));
#endif
  return Line(place.x * params.y_steps.x + place.y * params.y_steps.y + place.z * params.y_steps.w, 0u, inside);
}

Line output_filter(uint member) {
  uint channel = group * params.filters + member;
  return Line(params.y_offset + channel * params.y_steps.z, params.bias_offset + channel * params.bias_step, true);
}

#ifdef PIXELS_ACROSS
#define RowA uint
#define row_of_a filter_of
#define read_a read_weight
#define output_row output_filter
#define RowB Window
#define row_of_b window_of
#define read_b read_x
#define output_column output_pixel
#else
#define RowA Window
#define row_of_a window_of
#define read_a read_x
#define output_row output_pixel
#define RowB uint
#define row_of_b filter_of
#define read_b read_weight
#define output_column output_filter
#endif

#include "ops/matmul/tiles/main.glsl"
