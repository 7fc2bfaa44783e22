// Counts the elements that are not zero, in two dispatches. Each invocation has one part of `span` elements. The first
// dispatch writes each part's total. The second writes, for each element and for the end, the count before it.
#version 460
#include "ops/plan/glsl/tensor.glsl"

layout(local_size_x = 128) in;

layout(binding = 0) uniform Params {
  Tensor x;  // Read as bits.
  uint span;
  uint has_sign_bit;
  uint writes_ranks;
} params;

INPUT(1, x)
OUTPUT(2, ranks)
INOUT(3, totals)
LOCATOR(locate_x, params.x)

bool is_nonzero(uint index) {
  VALUE(x_dtype) sign = VALUE(x_dtype)(params.has_sign_bit) << (x_bits - 1);
  return (load_x(locate_x(index)) & ~sign) != VALUE(x_dtype)(0);
}

void main() {
  uint part = workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
  uint last_part = params.x.count / params.span;
  if (part > last_part) return;
  bool writes_ranks = params.writes_ranks != 0u;
  uint count = 0u;
  for (uint earlier = 0u; writes_ranks && earlier < part; ++earlier) count += load_totals(earlier);
  uint end = min((part + 1u) * params.span, params.x.count);
  for (uint index = part * params.span; index < end; ++index) {
    if (writes_ranks) store_ranks(index, count);
    count += uint(is_nonzero(index));
  }
  if (!writes_ranks) store_totals(part, count);
  if (writes_ranks && part == last_part) store_ranks(end, count);
}
