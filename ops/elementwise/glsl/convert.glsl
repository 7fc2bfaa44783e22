// Conversions that behave as `cast` does: to_f32, to_f64, and to_result for the output y. Floats are rounded
// with integer operations, because a driver's conversions may round in either direction, may flush
// subnormals, and are undefined out of range.

// The float for (size.y * 2^32 + size.x) * 2^scale, where size is not zero. It rounds to nearest even. With
// `to_odd` it gives the neighbour whose last bit is set instead, so that a later rounding to 16 bits gives
// the same result as a single rounding.
float rounded_float(bool negative, uvec2 size, int scale, bool to_odd) {
  uvec2 words = size.y == 0u ? uvec2(0u, size.x) : size;
  int spare = 31 - findMSB(words.y);
  int exponent = min(scale + (size.y == 0u ? 31 : 63) - spare, 128);
  uint leading = words.y << spare | words.x >> 1 >> (31 - spare);
  // The top thirty bits. The last one is set if any lower bit is set.
  uint top = leading >> 2 | min(leading & 3u | words.x << spare, 1u);
  int shift = 6 + clamp(-126 - exponent, 0, 25);
  uint dropped = (1u << shift) - 1u;
  uint kept = to_odd ? top >> shift | min(top & dropped, 1u) : (top + (dropped >> 1) + (top >> shift & 1u)) >> shift;
  return with_sign(uintBitsToFloat(min((uint(max(exponent + 126, 0)) << 23) + kept, 0x7f800000u)), negative);
}

float rounded_integer(bool negative, uvec2 size, bool to_odd) {
  if (size.y == 0u && size.x < 1u << 24) return with_sign(float(size.x), negative);
  return rounded_float(negative, size, 0, to_odd);
}

uint size_of(int x) { return x < 0 ? 0u - uint(x) : uint(x); }
uint size_of(uint x) { return x; }
uint64_t size_of(int64_t x) { return x < 0 ? 0ul - uint64_t(x) : uint64_t(x); }
uint64_t size_of(uint64_t x) { return x; }
uvec2 words_of(uint64_t x) { return uvec2(uint(x), uint(x >> 32)); }

float as_float(float x, bool to_odd) { return x; }
float as_float(uint x, bool to_odd) { return rounded_integer(false, uvec2(x, 0u), to_odd); }
float as_float(int x, bool to_odd) { return rounded_integer(x < 0, uvec2(size_of(x), 0u), to_odd); }
float as_float(uint64_t x, bool to_odd) { return rounded_integer(false, words_of(x), to_odd); }
float as_float(int64_t x, bool to_odd) { return rounded_integer(x < 0, words_of(size_of(x)), to_odd); }
#define to_f32(x) as_float(x, false)

bool is_true(float x) { return !is_zero(x); }
bool is_true(int x) { return x != 0; }
bool is_true(uint x) { return x != 0u; }
bool is_true(int64_t x) { return x != 0l; }
bool is_true(uint64_t x) { return x != 0ul; }
bool is_true(bool x) { return x; }

#ifdef MATH_F64

bool is_true(double x) { return !is_zero(x); }

float as_float(double x, bool to_odd) {
  uvec2 size = unpackDouble2x32(x) & uvec2(~0u, 0xfffffu) | uvec2(0u, 0x100000u);
  return is_nan(x) ? FLOAT_NAN : rounded_float(sign_bit(x), size, exponent_of(x) - 52, to_odd);
}

double to_f64(double x) { return x; }
double to_f64(int x) { return double(x); }
double to_f64(uint x) { return double(x); }
// Rounds to 53 bits in integers, so that every float step is exact.
double to_f64(uint64_t x) {
  int shift = max(findMSB(uint(x >> 32)) - 20, 0);
  uint dropped = (1u << shift) - 1u;
  uint64_t kept = x >> shift;
  kept += ((uint(x) & dropped) + (dropped >> 1) + (uint(kept) & min(dropped, 1u))) >> shift;
  return (double(uint(kept >> 32)) * 4294967296.0lf + double(uint(kept))) * two_to(shift, 0.0lf);
}
double to_f64(int64_t x) { return with_sign(to_f64(size_of(x)), x < 0); }
double to_f64(float x) {
  double subnormal = double(floatBitsToUint(x) & 0x7fffffu) * two_to(-149, 0.0lf);
  return exponent_of(x) == -127 ? with_sign(subnormal, sign_bit(x)) : double(x);
}

#endif

#if y_bool
#define to_result(x) uint(is_true(x))
#elif y_float && y_bits == 64
#define to_result(x) to_f64(x)
#elif y_float
#define to_result(x) as_float(x, y_bits == 16)
#elif WORK_FLOAT

VALUE(y_dtype) to_result(work x) {
  const int digits = y_bits - y_signed;
  const VALUE(y_dtype) highest = ((VALUE(y_dtype)(1) << (digits - 1)) - 1 << 1) + 1;
  if (is_nan(x) || (y_signed == 0 && sign_bit(x))) return VALUE(y_dtype)(0);
  if (exponent_of(x) >= digits) return sign_bit(x) ? ~highest : highest;
  return VALUE(y_dtype)(x);
}

#else
#define to_result(x) VALUE(y_dtype)(x)
#endif
