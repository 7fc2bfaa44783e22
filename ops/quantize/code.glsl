// Rounds a number of steps to the nearest code from `range.x` to `range.y`. A float may not hold those limits
// exactly, and converting one that is outside them is undefined.
int nearest_code(float steps, ivec2 range) {
  float whole = roundEven(steps);
  if (is_nan(whole) || whole <= float(range.x)) return range.x;
  if (whole >= float(range.y)) return range.y;
  return clamp(int(whole), range.x, range.y);
}
