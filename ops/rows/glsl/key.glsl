// Unsigned keys that sort as the elements of x do: NaN is the largest, and the two zeros are equal. Comparing
// keys gives the same result however a driver treats NaN and subnormals.
#if x_bits == 64
#define Key uint64_t
#else
#define Key uint
#endif

const Key kTopBit = Key(1) << (x_bits == 64 ? 63 : 31);

#if x_float

Key key_of(VALUE(x_dtype) x) {
#if x_bits == 64
  Key size = doubleBitsToUint64(x) & ~kTopBit;
#else
  Key size = floatBitsToUint(x) & ~kTopBit;
#endif
  return is_nan(x) ? ~Key(0) : sign_bit(x) ? kTopBit - size : kTopBit + size;
}

#else

Key key_of(VALUE(x_dtype) x) { return Key(x) ^ (x_signed != 0 ? kTopBit : Key(0)); }

#endif
