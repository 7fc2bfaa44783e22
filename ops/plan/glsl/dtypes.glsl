// How shaders hold each dtype. A dtype is one of the tokens f16 ... u64 and b8 (bool), and for each:
//   STORED(t)     its type in a buffer
//   VALUE(t)      its type in arithmetic: float, double, int, uint, int64_t or uint64_t; a bool is a uint
//   DECODE(t, s)  converts a stored value to its arithmetic type, exactly (but see f16_from_bits)
//   ENCODE(t, v)  converts back: a float rounds to nearest even, an integer wraps, a bool is `v != 0`
// A shader needs only the device features of the types that it really uses.
#ifndef DTYPES_GLSL
#define DTYPES_GLSL

#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_control_flow_attributes : require

#define PASTE_NOW(a, b) a##b
#define PASTE(a, b) PASTE_NOW(a, b)

#define STORED(t) PASTE(stored_, t)
#define VALUE(t) PASTE(value_, t)
#define DECODE(t, s) PASTE(decode_, t)(s)
#define ENCODE(t, v) PASTE(encode_, t)(v)

// unpackHalf2x16 may flush a subnormal. A shader that must keep it defines KEEP_F16_SUBNORMALS.
float f16_from_bits(uint bits) {
#ifdef KEEP_F16_SUBNORMALS
  uint subnormal = floatBitsToUint(float(bits & 0x3ffu) * (1.0 / 16777216.0)) | (bits & 0x8000u) << 16;
  return (bits & 0x7c00u) == 0u ? uintBitsToFloat(subnormal) : unpackHalf2x16(bits).x;
#else
  return unpackHalf2x16(bits).x;
#endif
}

// packHalf2x16 may round in either direction, so this rounds with integer operations.
uint f16_to_bits(float value) {
  uint sign = floatBitsToUint(value) >> 16 & 0x8000u;
  uint size = floatBitsToUint(value) & 0x7fffffffu;
  bool subnormal = size < 0x38800000u;
  uint shift = subnormal ? min(126u - (size >> 23), 25u) : 13u;
  uint wide = subnormal ? (size & 0x7fffffu | 0x800000u) : size - 0x38000000u;
  uint rounded = (wide + (1u << (shift - 1u)) - 1u + (wide >> shift & 1u)) >> shift;
  return sign | (size > 0x7f800000u ? 0x7e00u : min(rounded, 0x7c00u));
}

float bf16_from_bits(uint bits) { return uintBitsToFloat(bits << 16); }

uint bf16_to_bits(float value) {
  uint bits = floatBitsToUint(value);
  return (bits & 0x7fffffffu) > 0x7f800000u ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
}

#define stored_f16 uint16_t
#define value_f16 float
#define decode_f16(s) f16_from_bits(uint(s))
#define encode_f16(v) uint16_t(f16_to_bits(v))

#define stored_bf16 uint16_t
#define value_bf16 float
#define decode_bf16(s) bf16_from_bits(uint(s))
#define encode_bf16(v) uint16_t(bf16_to_bits(v))

#define stored_b8 uint8_t
#define value_b8 uint
#define decode_b8(s) uint(s)
#define encode_b8(v) uint8_t(min(v, 1u))

#define stored_f32 float
#define value_f32 float
#define decode_f32(s) float(s)
#define encode_f32(v) float(v)

#define stored_f64 double
#define value_f64 double
#define decode_f64(s) double(s)
#define encode_f64(v) double(v)

#define stored_i8 int8_t
#define value_i8 int
#define decode_i8(s) int(s)
#define encode_i8(v) int8_t(v)

#define stored_i16 int16_t
#define value_i16 int
#define decode_i16(s) int(s)
#define encode_i16(v) int16_t(v)

#define stored_i32 int
#define value_i32 int
#define decode_i32(s) int(s)
#define encode_i32(v) int(v)

#define stored_i64 int64_t
#define value_i64 int64_t
#define decode_i64(s) int64_t(s)
#define encode_i64(v) int64_t(v)

#define stored_u8 uint8_t
#define value_u8 uint
#define decode_u8(s) uint(s)
#define encode_u8(v) uint8_t(v)

#define stored_u16 uint16_t
#define value_u16 uint
#define decode_u16(s) uint(s)
#define encode_u16(v) uint16_t(v)

#define stored_u32 uint
#define value_u32 uint
#define decode_u32(s) uint(s)
#define encode_u32(v) uint(v)

#define stored_u64 uint64_t
#define value_u64 uint64_t
#define decode_u64(s) uint64_t(s)
#define encode_u64(v) uint64_t(v)

#endif
