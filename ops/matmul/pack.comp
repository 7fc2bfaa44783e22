// Copies a batch of 16- or 32-bit matrices with any strides to dense rows of whole 16-byte runs, padded with
// zeros. An invocation writes one run.
#version 460
#include "ops/plan/glsl/tensor.glsl"
#include "ops/matmul/padded_runs.glsl"

layout(local_size_x = 128) in;

layout(binding = 0) uniform Params {
  Tensor x;  // The view of a batch.
  uvec2 steps;
  uint rows;
  uint terms;
  uint runs;  // The number of runs in each row of the copy.
} params;

INPUT(1, x)
PADDED_RUNS(1, x)
layout(std430, binding = 2) writeonly buffer Copy { uvec4 copy[]; };
LOCATOR(locate_x, params.x)

void main() {
  uint index = workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  uint batch = index / (params.rows * params.runs);
  if (batch >= params.x.count) return;
  index -= batch * params.rows * params.runs;
  // Neighbouring invocations read neighbouring addresses: along a row if its terms are closer together than
  // the rows are, and otherwise two runs from each of many rows.
  bool along = params.steps.y <= params.steps.x;
  uint row = along ? index / params.runs : index / 2u % params.rows;
  uint run = along ? index % params.runs : index / 2u / params.rows * 2u + index % 2u;
  uint start = locate_x(batch) + row * params.steps.x;
  copy[(batch * params.rows + row) * params.runs + run] =
      padded_run_x(start, params.steps.y, run * (128u / x_bits), params.terms);
}
