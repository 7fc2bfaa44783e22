#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace opgate::interpreter {

/// One register: a 32-bit word for each invocation of a workgroup. A 64-bit number takes two slots, the low
/// word first. A narrower number has zeros above it, and a boolean is 0 or 1.
using Slot = uint32_t;

/// Arithmetic runs over whole chunks of lanes, so that the compiler can vectorise it.
constexpr uint32_t kChunk = 8;
constexpr uint32_t kMaxLanes = 1024;

enum class Format : uint8_t { i32, i64, f16, bf16, f32, f64 };

constexpr bool is_wide(Format format) { return format == Format::i64 || format == Format::f64; }
constexpr bool is_real(Format format) { return format >= Format::f16; }

/// The decoder reduces SPIR-V to these operations. Arithmetic has a result for all operands: where SPIR-V
/// leaves one undefined, the decoder adds an `undefine_if`.
enum class Op : uint8_t {
  // Integers, with two operands.
  add,
  subtract,
  multiply,
  multiply_high,
  divide,
  divide_signed,
  remainder,
  remainder_signed,
  shift_left,
  shift_right,
  shift_right_signed,
  bit_and,
  bit_or,
  bit_xor,
  min,
  max,
  min_signed,
  max_signed,
  count_bits,  // These four ignore their second operand.
  lowest_bit,
  highest_bit,
  reverse_bits,
  equal,
  unequal,
  less,
  less_signed,

  // Floats, with up to three operands.
  real_add,
  real_subtract,
  real_multiply,
  real_divide,
  fused_multiply_add,
  fma,           ///< GLSL's fma(), which a device need not fuse.
  multiply_add,  ///< a * b + c, which a device may fuse.
  real_min,
  real_max,
  number_min,  ///< It must ignore a NaN operand.
  number_max,
  floor,
  ceil,
  trunc,
  round,
  round_even,
  sqrt,
  inverse_sqrt,
  exp,
  exp2,
  log,
  log2,
  pow,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  atan2,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  ldexp,  ///< The exponent is given as a float.
  significand,
  exponent,  ///< As a float.
  relax,     ///< What a device may do to a RelaxedPrecision result.
  real_equal,
  real_less,
  real_at_most,
  convert,  ///< From `format` to `result`, of which at least one is a float.

  select,       ///< Condition, then one word for true and one for false.
  copy,         ///< Only the active lanes change.
  undefine,     ///< Makes its results undefined. `detail` is an index into Program::sources.
  undefine_if,  ///< Condition and one word. `detail` is as for `undefine`.
  built_in,     ///< `detail` is a BuiltIn.

  // `detail` is an index into Program::accesses. The address comes first among the operands.
  load_local,
  store_local,
  load,
  store,
  atomic,
  region_size,  ///< A buffer's bytes, or an image's three extents. `detail` is the region.
  barrier,      ///< `detail` is an index into Program::barriers.

  elect,
  ballot,
  shuffle,          ///< The source lane, and then words.
  broadcast_first,  ///< Words.
  reduce,           ///< A value and the identity. `detail` is an index into Program::reductions.
  matrix_product,   ///< The elements of A, B and C. `detail` is an index into Program::products.
};

constexpr bool is_integer_op(Op op) { return op <= Op::less_signed; }
constexpr bool is_real_op(Op op) { return op >= Op::real_add && op <= Op::convert; }
constexpr bool is_comparison(Op op) {
  return (op >= Op::equal && op <= Op::less_signed) || (op >= Op::real_equal && op <= Op::real_at_most);
}

struct Instruction {
  enum Flag : uint8_t {
    signed_integer = 1,  ///< Of a conversion.
    to_nearest = 2,      ///< A conversion's own rounding mode.
    toward_zero = 4,
    retry_test = 8,  ///< It tests whether a compare-and-swap succeeded, so its result is always defined.
    unmasked = 16,   ///< A copy whose result no inactive lane needs.
  };

  Op op = Op::copy;
  Format format = Format::i32;  ///< Of the operands.
  Format result = Format::i32;
  uint8_t flags = 0;
  uint32_t detail = 0;
  uint32_t site = 0;   ///< An index into Program::sites.
  uint32_t first = 0;  ///< Where its slots start in Program::slots: the results, and then the operands.
  uint32_t results = 0;
  uint32_t operands = 0;
};

/// The registers' values, and the lanes to compute.
struct Rows {
  uint32_t* words = nullptr;
  size_t stride = 0;
  uint32_t begin = 0;  ///< Whole chunks that hold all the active lanes.
  uint32_t end = 0;
  std::span<const uint16_t> active;

  uint32_t* operator[](Slot slot) const { return words + slot * stride; }

  uint64_t get(const Slot* slots, bool wide, uint32_t lane) const {
    const uint64_t low = (*this)[slots[0]][lane];
    return wide ? low | uint64_t{(*this)[slots[1]][lane]} << 32 : low;
  }
  void set(const Slot* slots, bool wide, uint32_t lane, uint64_t value) const {
    (*this)[slots[0]][lane] = static_cast<uint32_t>(value);
    if (wide) (*this)[slots[1]][lane] = static_cast<uint32_t>(value >> 32);
  }
};

/// Sets `out` to a function of three rows, in every lane from `begin` to `end`.
template <class Function>
void each_lane(uint32_t* __restrict out, const uint32_t* __restrict a, const uint32_t* __restrict b,
               const uint32_t* __restrict c, size_t begin, size_t end, Function function) {
  for (size_t chunk = begin; chunk < end; chunk += kChunk) {
    for (size_t i = 0; i < kChunk; ++i) out[chunk + i] = function(a[chunk + i], b[chunk + i], c[chunk + i]);
  }
}

}  // namespace opgate::interpreter
