// erf and the activations. Each keeps its relative accuracy for large negative x. To do so it applies an
// exponential's power of two last, so that no step underflows before the result does.

// Handles the special values of x * gate(x). `value` is the result for a finite x. At -infinity the result is
// infinity times zero, which is NaN, as in PyTorch.
fp gated(fp x, fp value) { return is_finite(x) ? value : sign_bit(x) ? fp(FLOAT_NAN) : x; }

// Gives p and n for which e^(-scale * a^2) is (1 + p) * 2^n, where `scale` is a power of two. It squares the
// upper half of a, which is exact, and adds the rest after the reduction.
fp gauss_parts(fp a, fp scale, out int n) {
  precise fp steps = roundEven(a * a * (-scale * LOG2_E));
  fp high = upper_half(a);
  precise fp leading = high * high + steps * (LN2_HIGH / scale);
  precise fp rest = fma(a - high, a + high, steps * (LN2_LOW / scale));
  precise fp r = -scale * (leading + rest);
  n = int(steps);
  precise fp p = fma(r * r, exp_series(r), r);
  return p;
}

// factor * Phi(-a), where Phi is the normal distribution, given the gauss_parts of e^(-a^2 / 2).
fp normal_tail(fp factor, fp a, fp p, int n) {
  precise fp t = fp(1) / (a + fp(4));
  precise fp ratio = factor * (t * tail_series(fma(a, t, fp(-0.5))));
  // Up to tail_limit, this keeps the first power normal.
  int lift = max_exponent_of(a) / 2;
  precise fp tail = fma(ratio, p, ratio) * two_to(n + lift, a) * two_to(-lift, a);
  return tail;
}

fp op_erf(fp x) {
  fp t = min(abs(x), fp(7));
  precise fp near = fma(t, erf_series(t * t), t);
  int n;
  fp p = gauss_parts(t, fp(1), n);
  precise fp far = fp(1) - normal_tail(fp(2), t * fp(1.4142135623730951lf), p, n);
  return odd(x, t < fp(1) ? near : far);
}

// The last step handles the special values as `gated` does, in fewer instructions. They limit gelu's speed.
fp op_gelu(fp x) {
  fp a = abs(x) < tail_limit(x) ? abs(x) : tail_limit(x);
  int n;
  fp p = gauss_parts(a, fp(0.5), n);
  fp tail = normal_tail(a, a, p, n);
  precise fp value = x * (x > fp(0) ? fp(1) : fp(0)) - tail;
  return value;
}

// factor / (1 + e^-t). If t is negative, the factor must be small enough not to overflow when doubled.
fp times_sigmoid(fp factor, fp2 t) {
  int n;
  precise fp significand = fp(1) + exp_parts(moderate(sign_bit(t.x) ? t : -t), n);
  precise fp share = factor / (fp(1) + times_two_to(significand, n));
  return sign_bit(t.x) ? times_two_to(share * significand, n) : share;
}

fp op_sigmoid(fp x) { return is_nan(x) ? x : times_sigmoid(fp(1), fp2(x, 0)); }
fp op_silu(fp x) { return gated(x, times_sigmoid(max(x, -exp_limit(x)), fp2(x, 0))); }

// (1 + tanh(u)) / 2 is the sigmoid of 2u = sqrt(8 / pi) (x + 0.044715 x^3).
fp op_gelu_tanh(fp x) {
  fp bounded = clamp(x, fp(-30), fp(30));
  fp2 cubic = pair_product(exact_product(bounded, bounded), fp2(0.07135481387376785lf, 2.3988323959931355e-09lf));
  fp2 linear = fp2(1.5957691669464111lf, -4.534068042105272e-08lf);
  fp2 slope = cubic.x > linear.x ? pair_sum(cubic, linear) : pair_sum(linear, cubic);
  return gated(x, times_sigmoid(max(x, fp(-30)), pair_product(slope, fp2(bounded, 0))));
}

// tanh(log(1 + e)) is w / (w + 2), where w = e (e + 2).
fp op_mish(fp x) {
  int n;
  fp bounded = min(moderate(x), SATURATED);
  precise fp significand = fp(1) + exp_parts(fp2(bounded, 0), n);
  fp e = times_two_to(significand, n);
  precise fp scaled = bounded * strict_div(significand * (e + fp(2)), fma(e, e + fp(2), fp(2)));
  return gated(x, x > SATURATED ? x : times_two_to(scaled, n));
}

fp op_softplus(fp x, fp beta, fp threshold) {
  precise fp t = x * beta;
  if (is_nan(t)) return t;
  if (t > threshold || t > fp(2) * SATURATED) return x;
  return strict_div(max(t, fp(0)) + op_log1p(strict_exp(-abs(t))), beta);
}

bool is_positive(fp x) { return !is_nan(x) && x > fp(0); }

fp op_leaky_relu(fp x, fp slope) { return is_positive(x) ? x : x * slope; }

fp op_hardshrink(fp x, fp threshold, fp rounded) { return !is_nan(x) && abs(x) <= threshold ? fp(0) : x; }

fp op_elu(fp x, fp alpha, fp scale, fp input_scale) {
  precise fp value = is_positive(x) ? x * scale : op_expm1(x * input_scale) * (alpha * scale);
  return value;
}

fp op_hardsigmoid(fp x) {
  precise fp ramp = clamp(x + fp(3), fp(0), fp(6)) * fp(1.0lf / 6.0lf);
  return is_nan(x) ? x : ramp;
}

fp op_hardswish(fp x) { return gated(x, x * op_hardsigmoid(x)); }
