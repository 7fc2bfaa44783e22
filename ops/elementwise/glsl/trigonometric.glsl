// Trigonometric functions and their inverses. Angles of any size are reduced exactly (Payne and Hanek).

// The bits of 2 / pi, after 64 zeros. A float reads only the first nine words.
const uint TWO_OVER_PI[] = {
    0x00000000u, 0x00000000u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u,
    0xfe5163abu,
#if WORK_BITS == 64
    0xdebbc561u, 0xb7246e3au, 0x424dd2e0u, 0x06492eeau, 0x09d1921cu, 0xfe1deb1cu, 0xb129a73eu, 0xe88235f5u,
    0x2ebb4484u, 0xe99c7026u, 0xb45f7e41u, 0x3991d639u, 0x835339f4u, 0x9c845f8bu, 0xbdf9283bu, 0x1ff897ffu,
    0xde05980fu, 0xef2f118bu, 0x5a0a6d1fu, 0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u, 0x9e5fea2du, 0x7527bac7u,
    0xebe5f17bu, 0x3d0739f7u, 0x8a5292eau, 0x6bfb5fb1u, 0x1f8d5d08u, 0x56033046u,
#endif
};

// A number's significand as an integer, least significant word first. Three words of 2 / pi for each
// significand word give enough bits, even for the number that is closest to a multiple of pi / 2.
const int SIGNIFICAND_WORDS = WORK_BITS / 32;
const int TURN_WORDS = 3 * SIGNIFICAND_WORDS;
#if WORK_BITS == 64
uvec2 significand_words(fp x) { return unpackDouble2x32(x) & uvec2(~0u, 0xfffffu) | uvec2(0u, 0x100000u); }
#else
uvec2 significand_words(fp x) { return uvec2(floatBitsToUint(x) & 0x7fffffu | 0x800000u, 0u); }
#endif

// The fractional part of |x| / (2 pi), in fixed point, least significant word first. |x| must be at least
// 1/2.
uint[TURN_WORDS] turn_of(fp x) {
  // The bits of 2 / pi before this one give only whole turns.
  int first = clamp(exponent_of(x), -1, max_exponent_of(x)) - digits_of(x) + 63;
  uint window[TURN_WORDS];
  uint turn[TURN_WORDS];
  uint lower = TWO_OVER_PI[first / 32 + TURN_WORDS];
  [[unroll]] for (int word = 0; word < TURN_WORDS; ++word) {
    uint upper = TWO_OVER_PI[first / 32 + TURN_WORDS - 1 - word];
    window[word] = upper << (first & 31) | lower >> 1 >> (31 - (first & 31));
    lower = upper;
    turn[word] = 0u;
  }
  [[unroll]] for (int place = 0; place < SIGNIFICAND_WORDS; ++place) {
    uint carry = 0u;
    [[unroll]] for (int word = place; word < TURN_WORDS; ++word) {
      uint high, low, first_carry, second_carry;
      umulExtended(significand_words(x)[place], window[word - place], high, low);
      turn[word] = uaddCarry(uaddCarry(turn[word], low, first_carry), carry, second_carry);
      carry = high + first_carry + second_carry;
    }
  }
  return turn;
}

// Gives r in [-pi / 4, pi / 4] and `quadrant`, such that |x| = r + quadrant * pi / 2, modulo 2 pi.
fp2 reduced_angle(fp x, out uint quadrant) {
  quadrant = 0u;
  if (abs(x) < fp(0.785)) return fp2(abs(x), 0);
  uint turn[TURN_WORDS] = turn_of(x);
  uint top = turn[TURN_WORDS - 1];
  quadrant = (top + 0x20000000u) >> 30;
  // In the second half of a quadrant, the complement of the bits is the distance back from the next quadrant.
  uint flip = uint(int(top << 2) >> 31);
  turn[TURN_WORDS - 1] = top & 0x3fffffffu | flip & 0xc0000000u;
  precise fp2 fraction = fp2(0);
  [[unroll]] for (int piece = 2 * TURN_WORDS - 1; piece >= 0; --piece) {
    uint bits = (turn[piece / 2] ^ flip) >> 16 * (piece & 1) & 0xffffu;
    fp2 sum = ordered_sum(fraction.x, fp(bits) * two_to(16 * piece + 2 - 32 * TURN_WORDS, x));
    fraction = fp2(sum.x, fraction.y + sum.y);
  }
  fp2 angle = pair_product(fraction, HALF_PI);
  return flip == 0u ? angle : -angle;
}

// sin(r + quadrant * pi / 2), for a reduced angle.
fp sine(fp2 r, uint quadrant) {
  precise fp z = r.x * r.x;
  precise fp of_sine = r.x + fma(r.x * z, sin_series(z), r.y);
  precise fp of_cosine = fp(1) - fma(fp(0.5), z, fma(-z * z, cos_series(z), r.x * r.y));
  fp value = (quadrant & 1u) == 0u ? of_sine : of_cosine;
  return (quadrant & 2u) == 0u ? value : -value;
}

// The value of an odd periodic function at x, given its value at |x|.
fp odd_periodic(fp x, fp value) {
  return is_finite(x) ? with_sign(value, sign_bit(value) != sign_bit(x)) : fp(FLOAT_NAN);
}

fp op_sin(fp x) {
  uint quadrant;
  fp2 r = reduced_angle(x, quadrant);
  return odd_periodic(x, sine(r, quadrant));
}

fp op_cos(fp x) {
  uint quadrant;
  fp2 r = reduced_angle(x, quadrant);
  return is_finite(x) ? sine(r, quadrant + 1u) : fp(FLOAT_NAN);
}

fp op_tan(fp x) {
  uint quadrant;
  fp2 r = reduced_angle(x, quadrant);
  return odd_periodic(x, strict_div(sine(r, quadrant), sine(r, quadrant + 1u)));
}

fp op_atan2(fp y, fp x) {
  if (unordered(y, x)) return fp(FLOAT_NAN);
  bool steep = !is_tiny(y) && abs(y) > abs(x);
  fp t = abs(strict_div(steep ? x : y, steep ? y : x));
  if (is_nan(t)) t = fp(is_inf(x));
  precise fp z = t * t;
  precise fp within_octant = fma(t * z, atan_series(z), t);
  fp2 axis = (steep ? fp(1) : sign_bit(x) ? fp(2) : fp(0)) * HALF_PI;
  precise fp angle = axis.x + ((steep == sign_bit(x) ? within_octant : -within_octant) + axis.y);
  return with_sign(angle, sign_bit(y));
}

// sqrt(1 - x^2), without cancellation.
fp other_leg(fp x) {
  precise fp square = (fp(1) - x) * (fp(1) + x);
  return strict_sqrt(square);
}

fp op_atan(fp x) { return op_atan2(x, fp(1)); }
fp op_asin(fp x) { return op_atan2(x, other_leg(x)); }
fp op_acos(fp x) { return op_atan2(other_leg(x), x); }
