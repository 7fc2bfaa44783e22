#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace opgate {

// The layout of a block, as data. The decoder, the encoder, the fills, the diagnosis and the GLSL all read
// it.
//
// A block's elements form groups of equal size. Each element decodes to
//     (scale * sub_scale[group]) * level(code) - (minimum * sub_minimum[group])
// where a factor that the format lacks is 1, and a format without a minimum has no second term.

constexpr int kMaxBlockElements = 256;
constexpr int kMaxBlockGroups = 16;

/// Some bits of each of `count` consecutive numbers. The first `lanes` numbers lie in `lanes` consecutive
/// bytes. The next `lanes` numbers lie in the next bits of the same bytes, and so on until the bytes are
/// full.
struct BitRun {
  int byte = 0;
  int bits = 0;  ///< 0 for digits of base 3, five to a byte.
  int lanes = 1;
  int count = 0;
  int position = 0;       ///< The place of these bits in the number.
  int first = 0;          ///< The index of the first number.
  int shift = 0;          ///< The place of the first number's bits in their byte.
  bool descends = false;  ///< Later numbers take lower bits of a byte.

  constexpr int numbers_in_byte() const { return bits == 0 ? 5 : 8 / bits; }
  constexpr int shift_step() const { return descends ? -bits : bits; }
};

/// How a stored code maps to its level, which is the number that it stands for.
enum class Coding : uint8_t {
  offset,  ///< The code minus `offset`.
  twos_complement,
  table,
  half_ue4m3,  ///< Half of an e4m3 float that has no sign.
  e4m3,
  e5m2,
};

/// An array of small codes inside a block.
struct CodeField {
  std::array<BitRun, 3> runs;  ///< Unused ones have a `count` of 0.
  int codes = 0;               ///< The valid codes are those below this. 0 if the format lacks the field.
  Coding coding = Coding::offset;
  int offset = 0;
  std::span<const int8_t> table;

  constexpr explicit operator bool() const { return codes > 0; }
  double level(int code) const;
  /// The code whose level is nearest. The value must not be NaN, unless the coding has a code for NaN.
  int nearest(double value) const;
  /// The least and the greatest finite level.
  double lowest() const;
  double highest() const;
};

/// One float inside a block.
struct FloatField {
  enum class Type : uint8_t { none, f16, f32, half_e8m0 };

  Type type = Type::none;
  int byte = 0;

  constexpr explicit operator bool() const { return type != Type::none; }
};

/// How quantising chooses a block's scales. Each code is then the nearest one.
enum class ScaleRule : uint8_t {
  none,
  extreme,          ///< The element of largest magnitude, with its sign, over `divisor`.
  magnitude,        ///< The largest magnitude over `divisor`.
  range,            ///< The least element gets the code 0, and the greatest gets the code `divisor`.
  mean,             ///< The mean magnitude.
  exponent,         ///< The largest power of two that is at most the largest magnitude over `divisor`.
  group_magnitude,  ///< As `magnitude`, for each group. The codes are chosen after the scale is rounded.
  refit,            ///< The codes are those of `extreme`. The scale is then fitted, with the weights x^2.
  search,           ///< Each encoder has a search of its own, so no scale is the right one.
};

struct BlockScheme {
  int elements = 0;
  int bytes = 0;
  int group = 0;  ///< The number of elements that share a scale.
  CodeField codes;
  FloatField scale;
  ScaleRule rule = ScaleRule::none;
  double divisor = 1;
  /// Without `sub_minimums` this field holds a term that is added, so its sign is the opposite of `minimum`.
  FloatField minimum;
  CodeField sub_scales;
  CodeField sub_minimums;
  /// Where sums of levels are stored, or 0. With an f16 scale there is one f16, the scale times the sum of
  /// the block. Otherwise there is an i16 for each 16 elements.
  int sums_byte = 0;

  constexpr int groups() const { return elements / group; }
  /// Whether each element is a small float, with no scale.
  constexpr bool is_float() const { return codes.coding == Coding::e4m3 || codes.coding == Coding::e5m2; }
};

/// A block, taken apart.
struct Block {
  double scale = 1;
  double minimum = 0;  ///< It is subtracted.
  std::array<uint8_t, kMaxBlockGroups> sub_scales{};
  std::array<uint8_t, kMaxBlockGroups> sub_minimums{};
  std::array<uint8_t, kMaxBlockElements> codes{};
};

Block unpack_block(const BlockScheme& scheme, const std::byte* bytes);
/// Rounds the scale and the minimum to their fields, and computes the sums.
void pack_block(const BlockScheme& scheme, const Block& block, std::byte* bytes);

/// The two numbers of a group: each of its elements is `group_scale * level - group_minimum`. Both are exact.
double group_scale(const BlockScheme& scheme, const Block& block, int group);
double group_minimum(const BlockScheme& scheme, const Block& block, int group);

/// Writes the exact value of each element.
void decode_block(const BlockScheme& scheme, const Block& block, double* values);

/// Quantises by the scheme's rule. A format with a scale stores NaN as zero, and saturates. The scale is not
/// yet rounded.
Block quantise_block(const BlockScheme& scheme, const double* values);

}  // namespace opgate
