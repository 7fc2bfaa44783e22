// A workgroup multiplies ROWS rows of weights by one token, and 32 invocations share each row.
#version 460
#define MORE_PARAMS Tensor x; Tensor y; uint x_step; uint y_step; uint bias_start; uint bias_step; uint has_bias;
#include "ops/matmul/affine/weights.glsl"

layout(local_size_x = 32, local_size_y = ROWS) in;

INPUT(4, x)
OUTPUT(5, y)
INPUT(6, bias)
LOCATOR(locate_x, params.x)
LOCATOR(locate_y, params.y)

shared Real shares[ROWS][32];

void main() {
  uint tiles = (params.rows + ROWS - 1u) / ROWS;
  uint token = workgroup_index() / tiles;
  if (token >= params.y.count) return;
  uvec2 own = gl_LocalInvocationID.xy;
  uint row = workgroup_index() % tiles * ROWS + own.y;
  uint start = locate_x(token);
  Real sum = Real(0);
  for (uint k = own.x; k < params.row_length && row < params.rows; k += 32u) {
    sum += Real(load_x(start + k * params.x_step)) * weight(row, k);
  }
  shares[own.y][own.x] = sum;
  barrier();
  if (own.x != 0u || row >= params.rows) return;
  [[unroll]] for (uint other = 1u; other < 32u; ++other) sum += shares[own.y][other];
  if (params.has_bias != 0u) sum += Real(load_bias(params.bias_start + row * params.bias_step));
  store_y(locate_y(token) + row * params.y_step, VALUE(y_dtype)(sum));
}
