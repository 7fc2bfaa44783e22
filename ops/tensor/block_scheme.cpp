#include "ops/tensor/block_scheme.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "ops/tensor/float_format.hpp"

namespace opgate {
namespace {

constexpr std::array kPowersOfThree{1, 3, 9, 27, 81};

/// A float of 8 bits, without its sign bit.
struct SmallFloat {
  int mantissa_bits;
  int min_exponent;
  int largest_code;

  double value(int code) const {
    const int exponent = code >> mantissa_bits;
    const int mantissa = code - ((std::max(exponent, 1) - 1) << mantissa_bits);
    return std::ldexp(mantissa, std::max(exponent, 1) - 1 + min_exponent - mantissa_bits);
  }
  /// Rounds to nearest even. The result may be above `largest_code`.
  int code(double size) const {
    size = std::min(size, 0x1p20);
    const int exponent = size > 0 ? std::max(std::ilogb(size), min_exponent) : min_exponent;
    const auto mantissa = static_cast<int>(std::nearbyint(std::ldexp(size, mantissa_bits - exponent)));
    return ((exponent - min_exponent) << mantissa_bits) + mantissa;
  }
};

constexpr SmallFloat kE4m3{3, -6, 0x7e};
constexpr SmallFloat kE5m2{2, -14, 0x7b};
constexpr int kSmallFloatNan = 0x7f;

double small_float_level(Coding coding, int code) {
  const SmallFloat& format = coding == Coding::e4m3 ? kE4m3 : kE5m2;
  const int field = code & 0x7f;
  double size = format.value(field);
  if (field > format.largest_code) size = std::numeric_limits<double>::quiet_NaN();
  if (coding == Coding::e5m2 && field == kE5m2.largest_code + 1) size = HUGE_VAL;
  return code > 0x7f ? -size : size;
}

/// Calls `visit(index, byte, digit)` for each number of a run. `digit` counts the numbers within the byte.
template <class Visit>
void each_of_run(const BitRun& run, const Visit& visit) {
  const int end = run.first + run.count;
  for (int index = run.first, byte = run.byte; index < end; byte += run.lanes) {
    for (int digit = 0; digit < run.numbers_in_byte() && index < end; ++digit) {
      for (int lane = 0; lane < run.lanes; ++lane) visit(index++, byte + lane, digit);
    }
  }
}

void unpack_codes(const CodeField& field, const uint8_t* bytes, uint8_t* codes) {
  for (const BitRun& run : field.runs) {
    if (run.bits == 0) {
      // The byte is a fraction of 256, whose digits in base 3 are the numbers.
      each_of_run(run, [&](int index, int byte, int digit) {
        codes[index] = static_cast<uint8_t>((bytes[byte] * kPowersOfThree[digit] & 0xff) * 3 >> 8);
      });
      continue;
    }
    const int mask = (1 << run.bits) - 1;
    each_of_run(run, [=](int index, int byte, int digit) {
      codes[index] |= (bytes[byte] >> (run.shift + digit * run.shift_step()) & mask) << run.position;
    });
  }
}

void pack_codes(const CodeField& field, const uint8_t* codes, uint8_t* bytes) {
  for (const BitRun& run : field.runs) {
    if (run.bits == 0) {
      each_of_run(run, [&](int index, int byte, int digit) {
        bytes[byte] += codes[index] * kPowersOfThree[4 - digit];
      });
      each_of_run(run, [&](int, int byte, int digit) {
        if (digit == 0) bytes[byte] = static_cast<uint8_t>((bytes[byte] * 256 + 242) / 243);
      });
      continue;
    }
    const int mask = (1 << run.bits) - 1;
    each_of_run(run, [=](int index, int byte, int digit) {
      bytes[byte] |= (codes[index] >> run.position & mask) << (run.shift + digit * run.shift_step());
    });
  }
}

DType dtype_of_field(const FloatField& field) {
  return field.type == FloatField::Type::f16 ? DType::f16 : DType::f32;
}

double read_float_field(const FloatField& field, const uint8_t* bytes) {
  if (field.type == FloatField::Type::half_e8m0) return std::ldexp(1.0, bytes[field.byte] - 128);
  uint64_t bits = 0;
  std::memcpy(&bits, bytes + field.byte, size_of(dtype_of_field(field)));
  return decode_float(dtype_of_field(field), bits);
}

void write_float_field(const FloatField& field, double value, uint8_t* bytes) {
  if (field.type == FloatField::Type::half_e8m0) {
    bytes[field.byte] = static_cast<uint8_t>(std::ilogb(std::clamp(value, 0x1p-128, 0x1p127)) + 128);
    return;
  }
  const uint64_t bits = encode_float(dtype_of_field(field), value);
  std::memcpy(bytes + field.byte, &bits, size_of(dtype_of_field(field)));
}

void write_level_sums(const BlockScheme& scheme, const Block& block, uint8_t* bytes) {
  const bool is_scaled = scheme.scale.type == FloatField::Type::f16;
  const int length = is_scaled ? scheme.elements : 16;
  for (int first = 0, byte = scheme.sums_byte; first < scheme.elements; first += length, byte += 2) {
    double sum = 0;
    for (int index = first; index < first + length; ++index) sum += scheme.codes.level(block.codes[index]);
    const auto bits = static_cast<uint16_t>(is_scaled ? encode_float(DType::f16, sum * block.scale)
                                                      : static_cast<uint64_t>(static_cast<int64_t>(sum)));
    std::memcpy(bytes + byte, &bits, sizeof(bits));
  }
}

}  // namespace

double CodeField::level(int code) const {
  switch (coding) {
    case Coding::offset: return code - offset;
    case Coding::twos_complement: return 2 * code >= codes ? code - codes : code;
    case Coding::table: return table[code];
    // ggml ignores the top bit, and reads the code of NaN as zero.
    case Coding::half_ue4m3: return code == kSmallFloatNan ? 0 : kE4m3.value(code & 0x7f) / 2;
    default: return small_float_level(coding, code);
  }
}

int CodeField::nearest(double value) const {
  const int sign = std::signbit(value) ? 0x80 : 0;
  switch (coding) {
    case Coding::offset: return static_cast<int>(std::round(std::clamp(value, lowest(), highest()))) + offset;
    case Coding::twos_complement:
      return static_cast<int>(std::round(std::clamp(value, lowest(), highest()))) & (codes - 1);
    case Coding::table: {
      const double within = std::clamp(value, -128.0, 128.0);
      const auto distance = [within](int8_t entry) { return std::abs(entry - within); };
      return static_cast<int>(std::ranges::min_element(table, {}, distance) - table.begin());
    }
    case Coding::half_ue4m3: return std::min(kE4m3.code(2 * std::abs(value)), kE4m3.largest_code);
    case Coding::e4m3:
      return sign | (std::isnan(value) ? kSmallFloatNan : std::min(kE4m3.code(std::abs(value)), 0x7e));
    default: return sign | (std::isnan(value) ? kSmallFloatNan : std::min(kE5m2.code(std::abs(value)), 0x7c));
  }
}

double CodeField::lowest() const {
  switch (coding) {
    case Coding::offset: return -offset;
    case Coding::twos_complement: return -0.5 * codes;
    case Coding::table: return std::ranges::min(table);
    case Coding::half_ue4m3: return 0;
    default: return -highest();
  }
}

double CodeField::highest() const {
  switch (coding) {
    case Coding::offset: return codes - 1 - offset;
    case Coding::twos_complement: return 0.5 * codes - 1;
    case Coding::table: return std::ranges::max(table);
    case Coding::e5m2: return level(kE5m2.largest_code);
    default: return level(kE4m3.largest_code);
  }
}

Block unpack_block(const BlockScheme& scheme, const std::byte* bytes) {
  const auto* raw = reinterpret_cast<const uint8_t*>(bytes);
  Block block;
  if (scheme.scale) block.scale = read_float_field(scheme.scale, raw);
  if (scheme.minimum) block.minimum = read_float_field(scheme.minimum, raw) * (scheme.sub_minimums ? 1 : -1);
  unpack_codes(scheme.codes, raw, block.codes.data());
  if (scheme.sub_scales) unpack_codes(scheme.sub_scales, raw, block.sub_scales.data());
  if (scheme.sub_minimums) unpack_codes(scheme.sub_minimums, raw, block.sub_minimums.data());
  return block;
}

void pack_block(const BlockScheme& scheme, const Block& block, std::byte* bytes) {
  auto* raw = reinterpret_cast<uint8_t*>(bytes);
  std::fill_n(raw, scheme.bytes, 0);
  if (scheme.scale) write_float_field(scheme.scale, block.scale, raw);
  if (scheme.minimum) write_float_field(scheme.minimum, block.minimum * (scheme.sub_minimums ? 1 : -1), raw);
  pack_codes(scheme.codes, block.codes.data(), raw);
  if (scheme.sub_scales) pack_codes(scheme.sub_scales, block.sub_scales.data(), raw);
  if (scheme.sub_minimums) pack_codes(scheme.sub_minimums, block.sub_minimums.data(), raw);
  if (scheme.sums_byte != 0) write_level_sums(scheme, block, raw);
}

double group_scale(const BlockScheme& scheme, const Block& block, int group) {
  return scheme.sub_scales ? block.scale * scheme.sub_scales.level(block.sub_scales[group]) : block.scale;
}

double group_minimum(const BlockScheme& scheme, const Block& block, int group) {
  return scheme.sub_minimums ? block.minimum * block.sub_minimums[group] : block.minimum;
}

void decode_block(const BlockScheme& scheme, const Block& block, double* values) {
  for (int group = 0; group < scheme.groups(); ++group) {
    const double scale = group_scale(scheme, block, group);
    const double minimum = group_minimum(scheme, block, group);
    for (int index = group * scheme.group; index < (group + 1) * scheme.group; ++index) {
      values[index] = scale * scheme.codes.level(block.codes[index]) - minimum;
    }
  }
}

}  // namespace opgate
