// Rounds to the nearest f16, on the bits: a compiler may drop a conversion to f16 and back, even through
// packHalf2x16, and the fault with it.
float through_half(float x) {
  if (isnan(x)) return x;
  uint bits = floatBitsToUint(x);
  if (abs(x) >= 65520.0) return uintBitsToFloat((bits & 0x80000000u) | 0x7f800000u);
  if (abs(x) < 1.0 / 16384.0) return roundEven(x * 16777216.0) / 16777216.0;
  return uintBitsToFloat((bits + 0xfffu + ((bits >> 13) & 1u)) & 0xffffe000u);
}
