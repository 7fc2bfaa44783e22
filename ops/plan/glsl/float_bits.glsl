// Tests and fields of a float or a double. These functions read the bits, because a driver may assume that no
// operand is NaN, infinite or -0, and may flush a subnormal in any arithmetic operation.
#ifndef FLOAT_BITS_GLSL
#define FLOAT_BITS_GLSL

#define FLOAT_NAN uintBitsToFloat(0x7fc00000u)
#define FLOAT_INFINITY uintBitsToFloat(0x7f800000u)

// Constants of the argument's type: its significand bits, and the exponent of its largest finite number.
int digits_of(float x) { return 24; }
int max_exponent_of(float x) { return 127; }

bool is_nan(float x) { return (floatBitsToUint(x) & 0x7fffffffu) > 0x7f800000u; }
bool is_inf(float x) { return (floatBitsToUint(x) & 0x7fffffffu) == 0x7f800000u; }
bool is_nan_or_plus_inf(float x) { return floatBitsToInt(x) >= 0x7f800000 || floatBitsToUint(x) > 0xff800000u; }
bool is_zero(float x) { return (floatBitsToUint(x) & 0x7fffffffu) == 0u; }
bool sign_bit(float x) { return floatBitsToInt(x) < 0; }
float with_sign(float x, bool negative) {
  return uintBitsToFloat(floatBitsToUint(x) & 0x7fffffffu | (negative ? 0x80000000u : 0u));
}
// Prefer this to with_sign when the sign of x is known. On AVX-512, lavapipe 22.3 miscompiles `c ?
// with_sign(y, sign_bit(x)) : x`.
float negated_if(float x, bool negate) { return uintBitsToFloat(floatBitsToUint(x) ^ (negate ? 0x80000000u : 0u)); }

// The magnitude of a normal number is significand_of(x) * 2^exponent_of(x), with the significand in [1, 2).
int exponent_of(float x) { return int(floatBitsToUint(x) >> 23 & 0xffu) - 127; }
float significand_of(float x) { return uintBitsToFloat(floatBitsToUint(x) & 0x7fffffu | 0x3f800000u); }
// 2^n, which must be normal, in the type of `like`.
float two_to(int n, float like) { return intBitsToFloat((n + 127) << 23); }
// x with the lower half of its significand cleared. The product of two such numbers is exact.
float upper_half(float x) { return uintBitsToFloat(floatBitsToUint(x) & 0xfffff000u); }

#ifdef MATH_F64

int digits_of(double x) { return 53; }
int max_exponent_of(double x) { return 1023; }

// The upper word without the sign bit. Its last bit is set if any bit of the lower word is set.
uint sticky_size(double x) {
  uvec2 words = unpackDouble2x32(x);
  return words.y & 0x7fffffffu | min(words.x, 1u);
}
double masked_double(double x, uvec2 keep, uint set) {
  return packDouble2x32(unpackDouble2x32(x) & keep | uvec2(0u, set));
}

bool is_nan(double x) { return sticky_size(x) > 0x7ff00000u; }
bool is_inf(double x) { return sticky_size(x) == 0x7ff00000u; }
bool is_zero(double x) { return sticky_size(x) == 0u; }
bool sign_bit(double x) { return int(unpackDouble2x32(x).y) < 0; }
bool is_nan_or_plus_inf(double x) { return sticky_size(x) >= 0x7ff00000u + uint(sign_bit(x)); }
double with_sign(double x, bool negative) {
  return masked_double(x, uvec2(~0u, 0x7fffffffu), negative ? 0x80000000u : 0u);
}
double negated_if(double x, bool negate) {
  return packDouble2x32(unpackDouble2x32(x) ^ uvec2(0u, negate ? 0x80000000u : 0u));
}

int exponent_of(double x) { return int(unpackDouble2x32(x).y >> 20 & 0x7ffu) - 1023; }
double significand_of(double x) { return masked_double(x, uvec2(~0u, 0xfffffu), 0x3ff00000u); }
double two_to(int n, double like) { return packDouble2x32(uvec2(0u, (n + 1023) << 20)); }
double upper_half(double x) { return masked_double(x, uvec2(0xf8000000u, ~0u), 0u); }

#endif
#endif
