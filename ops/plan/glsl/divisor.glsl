// Division by a number that the host knows, as a multiplication. `add_divisor` adds such a member to `params`.
#ifndef DIVISOR_GLSL
#define DIVISOR_GLSL

#define Divisor uvec3  // The number, a multiplier and a shift.

// `number` must be below 2^31.
uint quotient(uint number, Divisor by) {
  uint high, low;
  umulExtended(number, by.y, high, low);
  return (high + number) >> by.z;
}

// Returns the remainder, and leaves the quotient in `number`.
uint take_digit(inout uint number, Divisor by) {
  uint whole = number;
  number = quotient(whole, by);
  return whole - number * by.x;
}

#endif
