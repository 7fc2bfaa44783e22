// Exponentials, logarithms, powers and hyperbolic functions, built on exp_parts and log_parts of math.glsl.

// Clamps x to the range of exp_parts. This changes no result.
fp moderate(fp x) { return clamp(x, -exp_limit(x), exp_limit(x)); }
fp2 moderate(fp2 x) { return abs(x.x) < exp_limit(x.x) ? x : fp2(moderate(x.x), 0); }

// The value of an odd function at x, given its value at |x|. It selects before it sets the sign: see negated_if.
fp odd(fp x, fp size) { return with_sign(is_nan(x) ? x : size, sign_bit(x)); }

// e^x * 2^shift
fp shifted_exp(fp2 x, int shift) {
  int n;
  precise fp significand = fp(1) + exp_parts(moderate(x), n);
  return times_two_to(significand, n + shift);
}

fp op_exp2(fp x) {
  precise fp whole = roundEven(moderate(x));
  precise fp rest = (moderate(x) - whole) * fp(0.6931471805599453lf);
  return is_nan_or_plus_inf(x) ? x : shifted_exp(fp2(rest, 0), int(whole));
}

fp op_expm1(fp x) {
  int n;
  fp p = exp_parts(fp2(clamp(x, fp(-40), exp_limit(x)), 0), n);
  precise fp scaled = p + (fp(1) - times_two_to(fp(1), -n));
  return is_nan_or_plus_inf(x) || is_zero(x) ? x : times_two_to(scaled, n);
}

// The logarithm to a base, given as log(2) and log(e) in that base.
fp log_to_base(fp x, fp2 of_two, fp of_e) {
  int n;
  fp f = log_parts(x, n);
  precise fp logarithm = fma(fp(n), of_two.x, fma(f, of_e, fma(log_excess(f), of_e, fp(n) * of_two.y)));
  return log_or_limit(x, logarithm);
}

fp op_log2(fp x) { return log_to_base(x, fp2(1, 0), LOG2_E); }
fp op_log10(fp x) { return log_to_base(x, fp2(0.301025390625lf, 4.605038981195214e-06lf), fp(0.4342944819032518lf)); }

// Near 0, x itself is the f of log_parts. Elsewhere the rounding error of 1 + x is added back, multiplied by the
// logarithm's derivative. That error is negligible for a very large x.
fp op_log1p(fp x) {
  precise fp sum = fp(1) + x;
  precise fp lost = x - (sum - fp(1));
  int n;
  fp f = log_parts(sum, n);
  if (n == 0) f = x;
  precise fp correction = n == 0 || n >= digits_of(x) ? fp(0) : lost / sum;
  precise fp logarithm = fma(fp(n), LN2_HIGH, f + fma(fp(n), LN2_LOW, log_excess(f) + correction));
  return log_or_limit(sum, with_sign(logarithm, sign_bit(x)));
}

// Above this, e^-x is negligible compared with e^x and with 1, even in a double.
#define SATURATED fp(20)

fp op_sinh(fp x) {
  fp t = op_expm1(abs(x));
  precise fp small = fp(0.5) * (t + strict_div(t, t + fp(1)));
  fp large = is_inf(x) ? fp(FLOAT_INFINITY) : shifted_exp(fp2(abs(x), 0), -1);
  return odd(x, abs(x) < SATURATED ? small : large);
}

fp op_cosh(fp x) {
  fp half_exp = shifted_exp(fp2(abs(x), 0), -1);
  return is_finite(x) ? half_exp + strict_div(fp(0.25), half_exp) : with_sign(x, false);
}

fp op_tanh(fp x) {
  fp t = op_expm1(fp(2) * min(abs(x), SATURATED));
  return odd(x, strict_div(t, t + fp(2)));
}

// Above this, 1 is negligible compared with x^2, even in a double. Then asinh and acosh are log(2x).
#define FAR_FROM_ONE fp(268435456)

fp op_asinh(fp x) {
  fp a = min(abs(x), FAR_FROM_ONE);
  precise fp rest = strict_div(a * a, fp(1) + strict_sqrt(fp(1) + a * a));
  bool far = !(abs(x) < FAR_FROM_ONE);
  precise fp logarithm = op_log1p(far ? abs(x) - fp(1) : a + rest) + (far ? fp(0.6931471805599453lf) : fp(0));
  return odd(x, is_inf(x) ? fp(FLOAT_INFINITY) : logarithm);
}

fp op_acosh(fp x) {
  precise fp t = clamp(x, fp(1), FAR_FROM_ONE) - fp(1);
  precise fp near = t + strict_sqrt(t * (t + fp(2)));
  bool far = x >= FAR_FROM_ONE;
  precise fp logarithm = op_log1p(far ? x - fp(1) : near) + (far ? fp(0.6931471805599453lf) : fp(0));
  return is_nan(x) || x < fp(1) ? fp(FLOAT_NAN) : is_inf(x) ? x : logarithm;
}

// log((1 + a) / (1 - a)) is log1p(2a / (1 - a)).
fp op_atanh(fp x) {
  fp a = min(abs(x), fp(1));
  precise fp size = fp(0.5) * op_log1p(strict_div(a + a, fp(1) - a));
  return abs(x) > fp(1) ? fp(FLOAT_NAN) : odd(x, a == fp(1) ? fp(FLOAT_INFINITY) : size);
}

// log(x) for a positive normal x, with the dozen extra bits that a power needs: 2s (1 + z / 3 + z^2 / 5 ...),
// where s = f / (2 + f) and z = s^2.
fp2 pair_log(fp x) {
  int n;
  fp f = log_parts(x, n);
  fp2 divisor = ordered_sum(fp(2), f);
  precise fp guess = f / divisor.x;
  precise fp correction = -fma(guess, divisor.y, product_less(guess, divisor.x, f)) / divisor.x;
  fp2 s = ordered_sum(guess, correction);
  fp2 z = pair_product(s, s);
  fp2 inner = pair_sum(THIRD, fp2(z.x * log_series(z.x), 0));
  fp2 series = pair_sum(fp2(1, 0), pair_product(z, inner));
  return pair_sum(fp(n) * fp2(LN2_HIGH, LN2_LOW), pair_product(fp(2) * s, series));
}

fp op_pow(fp x, fp y) {
  if (is_tiny(y) || (!is_nan(x) && x == fp(1))) return fp(1);
  bool fractional = is_finite(y) && op_trunc(y) != y;
  if (unordered(x, y) || (fractional && sign_bit(x) && is_normal(x))) return fp(FLOAT_NAN);
  // With an exponent this large, every base except 1 overflows or underflows.
  fp enough = two_to(digits_of(x) + 12, x);
  fp size = shifted_exp(pair_product(pair_log(x), fp2(clamp(y, -enough, enough), 0)), 0);
  if (is_inf(y) && size > fp(2)) size = fp(FLOAT_INFINITY);
  if (!is_normal(x)) size = is_tiny(x) == sign_bit(y) ? fp(FLOAT_INFINITY) : fp(0);
  bool odd_power = !fractional && op_trunc(fp(0.5) * y) != fp(0.5) * y;
  return with_sign(size, odd_power && sign_bit(x));
}
