// Integer quotients and remainders of floats. The remainder is exact, however far apart the exponents are.

// (|a| mod |b|) / 2^exponent_of(b), for normal numbers with |a| >= |b|. It does long division, with digits so
// short that their products with the two halves of the divisor are exact.
fp scaled_remainder(fp a, fp b) {
  fp divisor = significand_of(b);
  fp high = upper_half(divisor);
  precise fp low = divisor - high;
  fp inverse = fp(1) / divisor;
  precise fp rest = significand_of(a);
  int bits = exponent_of(a) - exponent_of(b);
  do {
    int shift = min(bits, digits_of(a) / 2 - 2);
    bits -= shift;
    rest *= two_to(shift, a);
    fp digit = floor(fma(rest, inverse, fp(0.5)));
    rest = rest - digit * high - digit * low;
  } while (bits > 0);
  return rest < fp(0) ? rest + divisor : rest;
}

bool has_no_remainder(fp a, fp b) { return !is_finite(a) || is_nan(b) || is_tiny(b); }

// With `opposed` the quotient is rounded away from zero, and the remainder has the sign opposite to a's.
fp remainder_of(fp a, fp b, bool opposed) {
  if (has_no_remainder(a, b)) return fp(FLOAT_NAN);
  if (is_tiny(a)) return with_sign(fp(0), sign_bit(a));
  if (abs(a) < abs(b)) return opposed ? a + b : a;
  fp rest = scaled_remainder(a, b);
  opposed = opposed && rest != fp(0);
  return with_sign(times_two_to(opposed ? significand_of(b) - rest : rest, exponent_of(b)), sign_bit(a) != opposed);
}

fp op_fmod(fp a, fp b) { return remainder_of(a, b, false); }
fp op_remainder(fp a, fp b) { return remainder_of(a, b, sign_bit(a) != sign_bit(b)); }

// On a device that rounds toward zero, strict_div may give the float just below an exact quotient.
fp op_trunc_divide(fp a, fp b) {
  fp quotient = strict_div(a, b);
  precise fp above = significand_of(quotient) + two_to(1 - digits_of(a), a);
  fp top = significand_of(a) * two_to(clamp(exponent_of(a) - exponent_of(b) - exponent_of(quotient), 0, 2), a);
  bool too_low = is_normal(quotient) && product_less(above, significand_of(b), top) == fp(0);
  return op_trunc(too_low ? negated_if(times_two_to(above, exponent_of(quotient)), sign_bit(quotient)) : quotient);
}

// The floor of the true quotient. A rounded quotient may reach the next integer: 1 / 0.1 rounds to 10, but 1
// // 0.1 is 9.
fp op_floor_divide(fp a, fp b) {
  fp quotient = strict_div(a, b);
  if (has_no_remainder(a, b)) return is_tiny(b) ? quotient : fp(FLOAT_NAN);
  bool negative = sign_bit(a) != sign_bit(b);
  if (is_tiny(a) || abs(a) < abs(b)) return with_sign(fp(negative && !is_tiny(a)), negative);
  fp rest = scaled_remainder(a, b);
  // A very large quotient has no fraction, and rounding toward zero would take a whole ULP from it.
  fp fraction = exponent_of(quotient) >= digits_of(a) ? fp(0) : rest / significand_of(b);
  fp whole = op_round(abs(quotient) - fraction);
  return with_sign(whole + fp(negative && rest != fp(0)), negative);
}
