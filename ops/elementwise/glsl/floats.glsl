// The ops on floats, written once for `fp`, which is float or double. `precise` stops a driver from
// reordering operations whose order cancels a rounding error.
#include "ops/plan/glsl/math.glsl"

#define fp work
#define pair_f32 vec2
#define pair_f64 dvec2
#define fp2 PASTE(pair_, WORK)

bool unordered(fp a, fp b) { return is_nan(a) || is_nan(b); }

#define op_isnan is_nan
#define op_isinf is_inf
#define op_maximum nan_max
#define op_minimum nan_min
#define op_div strict_div
#define op_sqrt strict_sqrt
#define op_rsqrt strict_rsqrt
#define op_exp strict_exp
#define op_log strict_log

fp op_abs(fp x) { return with_sign(x, false); }
fp op_neg(fp x) { return with_sign(x, !sign_bit(x)); }
fp op_sign(fp x) { return is_zero(x) || is_nan(x) ? fp(0) : with_sign(fp(1), sign_bit(x)); }
fp op_reciprocal(fp x) { return strict_div(fp(1), x); }
fp op_mul(fp a, fp b) { return a * b; }
// SignedZeroInfNanPreserve covers * and +, but not fma. A driver may still fuse them.
fp op_add(fp a, fp b, fp alpha) { return a + alpha * b; }
fp op_sub(fp a, fp b, fp alpha) { return a - alpha * b; }

// Gives `whole`, unless x cannot have a fraction. Such an x is large, infinite or NaN, and is returned
// unchanged.
fp whole_or_same(fp x, fp whole) { return exponent_of(x) < digits_of(x) - 1 ? with_sign(whole, sign_bit(x)) : x; }

fp op_floor(fp x) { return whole_or_same(x, floor(x)); }
fp op_ceil(fp x) { return whole_or_same(x, ceil(x)); }

// In lavapipe 26.2, trunc and roundEven leave a double above 2^24 unchanged, so these two functions use
// floor.
fp op_trunc(fp x) { return whole_or_same(x, floor(abs(x))); }

fp op_round(fp x) {
  fp below = floor(abs(x));
  precise fp fraction = abs(x) - below;
  bool is_odd = floor(fp(0.5) * below) != fp(0.5) * below;
  return whole_or_same(x, below + fp(fraction > fp(0.5) || (fraction == fp(0.5) && is_odd)));
}

#include "ops/elementwise/glsl/series.glsl"
#include "ops/elementwise/glsl/pair.glsl"
#include "ops/elementwise/glsl/remainder.glsl"
#include "ops/elementwise/glsl/exponential.glsl"
#include "ops/elementwise/glsl/trigonometric.glsl"
#include "ops/elementwise/glsl/activation.glsl"
