// Each invocation combines one column of the rows of one bag.
#version 460
#include "ops/rows/glsl/real.glsl"

const uint kMean = 1u;
const uint kMax = 2u;

layout(binding = 0) uniform Params {
  Tensor weight;
  Tensor indices;
  Tensor offsets;
  Tensor scales;
  Tensor y;
  uint rows;
  uint width;
  uint mode;
  uint has_scales;
  int padding_row;
} params;

INPUT(1, weight)
INPUT(2, indices)
INPUT(3, offsets)
INPUT(4, scales)
OUTPUT(5, y)
LOCATOR(locate_weight, params.weight)

#define LOAD_1D(x, index) load_##x(params.x.offset + (index) * params.x.dims[0].y)

// The reference reports bad offsets and indices. This shader only has to stay in bounds.
uint start_of(uint bag) {
  if (bag >= params.offsets.count) return params.indices.count;
  return min(uint(LOAD_1D(offsets, bag)), params.indices.count);
}

void take(uint place, uint column, inout Real total, inout uint count) {
  uint row = min(uint(LOAD_1D(indices, place)), params.rows - 1u);
  if (int(row) == params.padding_row) return;
  Real value = load_weight(locate_weight(row * params.width + column));
  if (params.has_scales != 0u) value *= LOAD_1D(scales, place);
  total = count == 0u ? value : params.mode == kMax ? nan_max(total, value) : total + value;
  ++count;
}

Real compute(uint index) {
  uint bag = index / params.width;
  uint end = start_of(bag + 1u);
  Real total = Real(0);
  uint count = 0u;
  for (uint place = start_of(bag); place < end; place += 4u) {
    [[unroll]] for (uint i = 0u; i < 4u; ++i) {
      if (place + i < end) take(place + i, index - bag * params.width, total, count);
    }
  }
  return params.mode == kMean ? strict_div(total, Real(max(count, 1u))) : total;
}

#include "ops/plan/glsl/each_element.glsl"
