// The functions of math.glsl, which includes this file once for each type `fp`. A pair `fp2` represents the
// sum x + y, where y is much smaller than x. Constants are written as doubles and converted at compile time,
// so the device needs no f64.

// ln 2 in two parts. The first is short enough that its product with any exponent is exact.
#define LN2_HIGH fp(0.693145751953125lf)
#define LN2_LOW fp(1.4286068203094173e-06lf)
#define LOG2_E fp(1.4426950408889634lf)

bool is_finite(fp x) { return exponent_of(x) <= max_exponent_of(x); }
// Zero or subnormal.
bool is_tiny(fp x) { return exponent_of(x) == -max_exponent_of(x); }
bool is_normal(fp x) { return is_finite(x) && !is_tiny(x); }

fp nan_max(fp a, fp b) { return is_nan(a) || is_nan(b) ? fp(FLOAT_NAN) : max(a, b); }
fp nan_min(fp a, fp b) { return is_nan(a) || is_nan(b) ? fp(FLOAT_NAN) : min(a, b); }

// x * 2^n, for any n and for x near 1. It overflows and underflows as a product does, which ldexp does not
// promise.
fp times_two_to(fp x, int n) {
  n = clamp(n, 2 - 2 * max_exponent_of(x), 2 * max_exponent_of(x));
  precise fp product = x * two_to(n >> 1, x) * two_to(n - (n >> 1), x);
  return product;
}

// a * b - c, where c is close to the product, with almost no rounding error. It uses no fma, because
// `precise` does not apply to fma, and lavapipe 22.3 reorders a chain of them.
fp product_less(fp a, fp b, fp c) {
  fp a_high = upper_half(a);
  fp b_high = upper_half(b);
  precise fp a_low = a - a_high;
  precise fp b_low = b - b_high;
  precise fp excess = a_high * b_high - c + a_high * b_low + a_low * b_high + a_low * b_low;
  return excess;
}

fp2 exact_product(fp a, fp b) {
  precise fp product = a * b;
  return fp2(product, product_less(a, b, product));
}

fp strict_div(fp a, fp b) {
  // A driver's division is accurate only for a divisor of moderate size. So divide the significands, and then
  // apply one Newton correction.
  fp top = significand_of(a);
  fp bottom = significand_of(b);
  precise fp inverse = fp(1) / bottom;
  precise fp guess = top * inverse;
  precise fp quotient = fma(-product_less(guess, bottom, top), inverse, guess);
  int exponent = exponent_of(a) - exponent_of(b);
  fp size = times_two_to(quotient, exponent);
  if (!is_normal(a) || !is_normal(b)) {
    size = is_nan(a) || is_nan(b) || exponent == 0 ? fp(FLOAT_NAN) : exponent > 0 ? fp(FLOAT_INFINITY) : fp(0);
  }
  return negated_if(size, sign_bit(a) != sign_bit(b));
}

// x divided by the even power of two that puts it in [1, 4).
fp root_significand(fp x) { return significand_of(x) * two_to(exponent_of(x) & 1, x); }

fp strict_sqrt(fp x) {
  if (is_tiny(x)) return with_sign(fp(0), sign_bit(x));
  if (sign_bit(x)) return fp(FLOAT_NAN);
  fp square = root_significand(x);
  precise fp inverse = inversesqrt(square);
  precise fp guess = square * inverse;
  precise fp root = fma(product_less(guess, guess, square), fp(-0.5) * inverse, guess);
  return is_finite(x) ? root * two_to(exponent_of(x) >> 1, x) : x;
}

fp strict_rsqrt(fp x) {
  if (is_tiny(x)) return with_sign(fp(FLOAT_INFINITY), sign_bit(x));
  if (sign_bit(x) || is_nan(x)) return fp(FLOAT_NAN);
  fp square = root_significand(x);
  precise fp guess = inversesqrt(square);
  fp2 root = exact_product(square, guess);
  precise fp excess = fma(root.y, guess, product_less(root.x, guess, fp(1)));
  precise fp inverse = fma(excess, fp(-0.5) * guess, guess);
  return is_finite(x) ? inverse * two_to(-(exponent_of(x) >> 1), x) : fp(0);
}

// A limit well beyond the points where exp overflows and underflows, but within the range of exp_parts.
fp exp_limit(fp like) { return fp(max_exponent_of(like)) * fp(1.25); }

// Gives p and n for which e^(x.x + x.y) is (1 + p) * 2^n. p is accurate even when it is small.
fp exp_parts(fp2 x, out int n) {
  precise fp steps = roundEven(x.x * LOG2_E);
  precise fp r = fma(steps, -LN2_HIGH, x.x) + fma(steps, -LN2_LOW, x.y);
  n = int(steps);
  precise fp p = fma(r * r, exp_series(r), r);
  return p;
}

// A device that rounds toward zero overflows to the largest float, so exp(inf) is not left to the overflow.
fp strict_exp(fp x) {
  int n;
  precise fp significand = fp(1) + exp_parts(fp2(clamp(x, -exp_limit(x), exp_limit(x)), 0), n);
  return is_nan_or_plus_inf(x) ? x : times_two_to(significand, n);
}

// strict_exp for an x that is not above 0, or is NaN, in fewer instructions. The lowest power of two is zero.
fp strict_exp_to_one(fp x) {
  int n;
  fp lowest = fp(-max_exponent_of(x)) * LN2_HIGH;
  precise fp significand = fp(1) + exp_parts(fp2(max(x, lowest), 0), n);
  precise fp power = significand * two_to(n, x);
  return is_nan(x) ? x : power;
}

// Gives f and n for which a positive normal x is exactly (1 + f) * 2^n, with 1 + f from 1/sqrt(2) to sqrt(2).
fp log_parts(fp x, out int n) {
  fp significand = significand_of(x);
  bool upper = significand > fp(1.4142135623730951lf);
  n = exponent_of(x) + int(upper);
  precise fp f = fma(significand, upper ? fp(0.5) : fp(1), fp(-1));
  return f;
}

// log(1 + f) - f, for the f of log_parts. With s = f / (2 + f), the logarithm is 2 atanh(s), and 2s = f - sf.
// So the error of the division affects only a small term.
fp log_excess(fp f) {
  precise fp s = f / (fp(2) + f);
  precise fp z = s * s;
  precise fp half_square = fp(0.5) * f * f;
  precise fp excess = fma(s, fma(fp(2) * z, fma(z, log_series(z), fp(1.0lf / 3.0lf)), half_square), -half_square);
  return excess;
}

// Handles the special values of a logarithm in any base. `logarithm` is the result if x is positive and
// normal.
fp log_or_limit(fp x, fp logarithm) {
  return is_tiny(x) ? -fp(FLOAT_INFINITY) : sign_bit(x) ? fp(FLOAT_NAN) : is_finite(x) ? logarithm : x;
}

fp strict_log(fp x) {
  int n;
  fp f = log_parts(x, n);
  precise fp logarithm = fma(fp(n), LN2_HIGH, f + fma(fp(n), LN2_LOW, log_excess(f)));
  return log_or_limit(x, logarithm);
}
