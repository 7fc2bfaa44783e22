// Quantizes to i8, and packs four codes into each word that it writes.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { uint y[]; };
layout(push_constant) uniform Sizes { uint words; float inverse_scale; int zero_point; int least; int greatest; };

int code_of(float value) {
#ifdef HALF_INVERSE
  float steps = value * uintBitsToFloat((floatBitsToUint(inverse_scale) + 0x1000u) & 0xffffe000u);
#else
  float steps = value * inverse_scale;
#endif
#if defined(ADDS_A_HALF)
  float whole = trunc(steps + 0.5);
#else
  float whole = round(steps);
#endif
#if defined(CLAMPS_BEFORE_ZERO_POINT)
  return int(clamp(whole, float(least), float(greatest))) + zero_point;
#elif defined(CLAMPS_TO_THE_DTYPE)
  return int(clamp(whole + float(zero_point), -128.0, 127.0));
#else
  return isnan(whole) ? 0 : int(clamp(whole + float(zero_point), float(least), float(greatest)));
#endif
}

void main() {
  uint at = gl_GlobalInvocationID.x;
  if (at >= words) return;
  uint word = 0u;
  for (uint lane = 0u; lane < 4u; ++lane) word |= (uint(code_of(x[4u * at + lane])) & 0xffu) << 8u * lane;
  y[at] = word;
}
