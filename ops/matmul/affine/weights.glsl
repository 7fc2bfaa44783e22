// Weights with separate scales and zero points, as `weights_dispatch` binds them. A shader defines MORE_PARAMS as
// the rest of its block `params`, and its own bindings start at 4.
#include "ops/plan/glsl/tensor.glsl"

#define Real VALUE(real_dtype)

layout(binding = 0) uniform Params {
  uvec4 codes_at;  // The stride of a row, the stride of a column, and the first address.
  uvec4 scales_at;
  uvec4 zero_points_at;
  uint rows;
  uint row_length;
  uint group_size;
  uint has_zero_points;
  MORE_PARAMS
} params;

INPUT(1, codes)
INPUT(2, scales)
INPUT(3, zero_points)

uint address_in(uvec4 matrix, uint row, uint column) { return matrix.z + row * matrix.x + column * matrix.y; }

Real weight(uint row, uint k) {
  uint group = k / params.group_size;
  Real level = Real(load_codes(address_in(params.codes_at, row, k)));
  if (params.has_zero_points != 0u) level -= Real(load_zero_points(address_in(params.zero_points_at, row, group)));
  return level * Real(load_scales(address_in(params.scales_at, row, group)));
}
