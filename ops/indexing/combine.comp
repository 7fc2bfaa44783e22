// Combines values with the elements at their offsets, in three stages. The totals are kept in dense scratch memory,
// so that a 16-bit float is rounded only once.
#version 460
#define KEEP_F16_SUBNORMALS
#define EXTRA_PARAMS Tensor x; Tensor y; uint stage; uint combine; uint includes_self;
#include "ops/indexing/updates.glsl"
#include "ops/plan/glsl/math.glsl"

#define Number VALUE(y_dtype)

const uint kStart = 0u;
const uint kUpdate = 1u;

const uint kProd = 1u;
const uint kMean = 2u;
const uint kAmax = 3u;
const uint kAmin = 4u;

INPUT(3, x)
OUTPUT(4, y)
INOUT(5, totals)
INOUT(6, counts)
LOCATOR(locate_x, params.x)
LOCATOR(locate_y, params.y)

#if y_float

#define larger nan_max
#define smaller nan_min
Number mean_of(Number total, uint count) { return strict_div(total, Number(count)); }

#else

#define larger max
#define smaller min

// The sum wraps to the dtype, and the quotient is rounded down.
Number mean_of(Number total, uint count) {
#if y_bits < 32
  total = total << (32 - y_bits) >> (32 - y_bits);
#endif
  return total < Number(0) ? ~(~total / Number(count)) : total / Number(count);
}

#endif

Number combined(Number a, Number b) {
  if (params.combine == kProd) return a * b;
  if (params.combine == kAmax) return larger(a, b);
  if (params.combine == kAmin) return smaller(a, b);
  return a + b;
}

void update(uint address, Number value) {
  uint count = load_counts(address);
  if (count + params.includes_self > 0u) value = combined(load_totals(address), value);
  store_totals(address, value);
  store_counts(address, count + 1u);
}

void main() {
  uint index = invocation_index();
  if (params.stage == kUpdate) {
    update_lane(index);
  } else if (index >= params.y.count) {
    return;
  } else if (params.stage == kStart) {
    store_totals(index, load_x(locate_x(index)));
    store_counts(index, 0u);
  } else {
    Number total = load_totals(index);
    uint count = load_counts(index);
    if (params.combine == kMean && count > 0u) total = mean_of(total, count + params.includes_self);
    store_y(locate_y(index), total);
  }
}
