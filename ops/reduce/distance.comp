// The p-norm of the difference of a row of a and a row of b.
#version 460
#include "ops/rows/glsl/real.glsl"

layout(binding = 0) uniform Params {
  Tensor a;  // The first element of the row that each output element reads. For pairs: of each row.
  Tensor b;
  Tensor y;
  uint a_stride;  // Along a row.
  uint b_stride;
  uint columns;
  uint pairs;  // The output lists the pairs of rows i < j.
  Real p;
  Real inverse_p;
} params;

INPUT(1, a)
INPUT(2, b)
OUTPUT(3, y)
LOCATOR(locate_a, params.a)
LOCATOR(locate_b, params.b)

uint triangle(uint n) { return n % 2u == 0u ? n / 2u * (n + 1u) : (n + 1u) / 2u * n; }

// Counted from the end, the rows have 1, 2, 3... pairs.
uvec2 pair_at(uint index) {
  uint from_end = params.y.count - 1u - index;
  uint later = 0u;
  for (uint bit = 1u << 15; bit > 0u; bit >>= 1) {
    if (triangle(later + bit) <= from_end) later += bit;
  }
  return params.a.count - uvec2(2u + later, 1u + from_end - triangle(later));
}

Real power(Real x, Real p) { return is_zero(x) ? x : strict_exp(p * strict_log(x)); }

Real compute(uint index) {
  uvec2 rows = params.pairs != 0u ? pair_at(index) : uvec2(index);
  uint a = locate_a(rows.x);
  uint b = locate_b(rows.y);
  bool largest = is_inf(params.p);
  bool plain = largest || params.p == Real(0) || params.p == Real(1);
  Real total = Real(0);
  for (uint k = 0u; k < params.columns; ++k) {
    Real gap = abs(load_a(a + k * params.a_stride) - load_b(b + k * params.b_stride));
    if (params.p == Real(0)) {
      gap = is_zero(gap) ? Real(0) : Real(1);
    } else if (params.p == Real(2)) {
      gap *= gap;
    } else if (!plain) {
      gap = power(gap, params.p);
    }
    total = largest ? nan_max(total, gap) : total + gap;
  }
  if (plain) return total;
  return params.p == Real(2) ? strict_sqrt(total) : power(total, params.inverse_p);
}

#include "ops/plan/glsl/each_element.glsl"
