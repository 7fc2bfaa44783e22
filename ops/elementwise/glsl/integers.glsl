// The ops on integers and bools. A narrow result is wrapped when it is stored.

bool unordered(work a, work b) { return false; }
bool is_negative(work x) { return x < work(0); }

#define op_floor op_cast
#define op_ceil op_cast
#define op_round op_cast
#define op_trunc op_cast
#define op_isinf op_isnan
bool op_isnan(work x) { return false; }

work op_abs(work x) { return work(size_of(x)); }
work op_neg(work x) { return work(0) - x; }
work op_sign(work x) { return work(x > work(0)) - work(is_negative(x)); }
work op_add(work a, work b, work alpha) { return a + alpha * b; }
work op_sub(work a, work b, work alpha) { return a - alpha * b; }
work op_mul(work a, work b) { return a * b; }
work op_maximum(work a, work b) { return max(a, b); }
work op_minimum(work a, work b) { return min(a, b); }

// Drivers differ on negative operands and on a zero divisor, so this never divides with either.
work op_trunc_divide(work a, work b) {
  work quotient = work(size_of(a) / size_of(b == work(0) ? work(1) : b));
  return is_negative(a) != is_negative(b) ? op_neg(quotient) : quotient;
}

work op_fmod(work a, work b) { return a - op_trunc_divide(a, b) * b; }

// Whether the quotient's floor is below its truncation.
bool rounds_down(work a, work b) { return op_fmod(a, b) != work(0) && is_negative(a) != is_negative(b); }

work op_floor_divide(work a, work b) { return op_trunc_divide(a, b) - work(rounds_down(a, b)); }
work op_remainder(work a, work b) { return op_fmod(a, b) + (rounds_down(a, b) ? b : work(0)); }

work op_pow(work base, work exponent) {
  if (is_negative(exponent)) {
    return op_abs(base) != work(1) ? work(0) : (exponent & work(1)) == work(0) ? work(1) : base;
  }
  work power = work(1);
  for (; exponent != work(0); exponent >>= 1) {
    if ((exponent & work(1)) != work(0)) power *= base;
    base *= base;
  }
  return power;
}

work op_bitwise_not(work x) { return a_bool == 1 ? x ^ work(1) : ~x; }
work op_bitwise_and(work a, work b) { return a & b; }
work op_bitwise_or(work a, work b) { return a | b; }
work op_bitwise_xor(work a, work b) { return a ^ b; }

bool shifts_all_out(work count) { return is_negative(count) || count >= work(a_bits); }

work op_bitwise_left_shift(work a, work count) { return shifts_all_out(count) ? work(0) : a << uint(count); }
work op_bitwise_right_shift(work a, work count) {
  return shifts_all_out(count) ? op_neg(work(is_negative(a))) : a >> uint(count);
}
