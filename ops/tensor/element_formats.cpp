// The table of element formats. To add a block format, write its two functions and add a row.
#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "ops/tensor/dtype.hpp"
#include "ops/tensor/float_format.hpp"

namespace opgate {
namespace {

static_assert(std::endian::native == std::endian::little);

// A codec describes one block: its stored type, the number of elements in it, and `decode` and `encode`.

struct F16Codec {
  using Block = uint16_t;
  static constexpr size_t kElements = 1;

  static void decode(Block bits, double* value) {
    const uint64_t field = bits & 0x7fff;
    auto size = std::bit_cast<double>((field + (uint64_t{1023 - 15} << 10)) << 42);
    if (field < 0x400) size = static_cast<double>(field) * 0x1p-24;
    if (field == 0x7c00) size = std::numeric_limits<double>::infinity();
    if (field > 0x7c00) size = std::numeric_limits<double>::quiet_NaN();
    *value = std::bit_cast<double>(std::bit_cast<uint64_t>(size) | (bits & uint64_t{0x8000}) << 48);
  }

  static Block encode(const double* value) {
    const double rounded = round_to(DType::f16, *value);
    const Block sign = std::signbit(rounded) ? 0x8000 : 0;
    const double size = std::abs(rounded);
    if (std::isnan(size)) return sign | 0x7e00;
    if (std::isinf(size)) return sign | 0x7c00;
    if (size < 0x1p-14) return sign | static_cast<Block>(size * 0x1p24);
    return sign | static_cast<Block>((std::bit_cast<uint64_t>(size) >> 42) - (uint64_t{1023 - 15} << 10));
  }
};

struct Bf16Codec {
  using Block = uint16_t;
  static constexpr size_t kElements = 1;

  static void decode(Block bits, double* value) { *value = std::bit_cast<float>(uint32_t{bits} << 16); }
  static Block encode(const double* value) {
    return std::bit_cast<uint32_t>(static_cast<float>(round_to(DType::bf16, *value))) >> 16;
  }
};

/// For a dtype that C++ has. An integer wraps.
template <class Number>
struct NativeCodec {
  using Block = Number;
  static constexpr size_t kElements = 1;

  static void decode(Block number, double* value) { *value = static_cast<double>(number); }
  static Block encode(const double* value) {
    if (std::is_floating_point_v<Block>) return static_cast<Block>(*value);
    return *value < 0 ? static_cast<Block>(static_cast<int64_t>(*value))
                      : static_cast<Block>(static_cast<uint64_t>(*value));
  }
};

/// Decodes any byte as its number, so that a kernel which writes 255 for true is detected.
struct BoolCodec : NativeCodec<uint8_t> {
  static Block encode(const double* value) { return std::abs(*value) >= 1 ? 1 : 0; }
};

/// ggml's q8_0: each value is an f16 scale times a signed byte.
struct Q8Codec {
  static constexpr size_t kElements = 32;
  struct Block {
    F16Codec::Block scale;
    std::array<int8_t, kElements> codes;
  };

  static void decode(const Block& block, double* values) {
    double scale = 0;
    F16Codec::decode(block.scale, &scale);
    for (size_t index = 0; index < kElements; ++index) values[index] = scale * block.codes[index];
  }

  /// The largest magnitude gets the code 127. NaN is stored as zero, and a value that is too large saturates.
  static Block encode(const double* values) {
    double largest = 0;
    for (size_t index = 0; index < kElements; ++index) largest = std::max(largest, std::abs(values[index]));
    const double scale = round_to(DType::f16, std::min(largest / 127, float_format(DType::f16).max));
    Block block{F16Codec::encode(&scale), {}};
    for (size_t index = 0; index < kElements && scale > 0; ++index) {
      const double code = std::clamp(std::round(values[index] / scale), -127.0, 127.0);
      block.codes[index] = static_cast<int8_t>(std::isnan(code) ? 0 : code);
    }
    return block;
  }
};

template <class Codec>
void decode_blocks(const std::byte* blocks, std::span<double> values) {
  for (size_t first = 0; first < values.size(); first += Codec::kElements) {
    typename Codec::Block block;
    std::memcpy(&block, blocks, sizeof(block));
    Codec::decode(block, &values[first]);
    blocks += sizeof(block);
  }
}

template <class Codec>
void encode_blocks(std::span<const double> values, std::byte* blocks) {
  for (size_t first = 0; first < values.size(); first += Codec::kElements) {
    const typename Codec::Block block = Codec::encode(&values[first]);
    std::memcpy(blocks, &block, sizeof(block));
    blocks += sizeof(block);
  }
}

/// Completes a row with what its codec says.
template <class Codec>
constexpr ElementFormat format_row(std::string_view name, FormatKind kind, DType dtype, ElementFormat row) {
  row.name = name;
  row.kind = kind;
  row.dtype = dtype;
  row.block_elements = Codec::kElements;
  row.block_bytes = sizeof(typename Codec::Block);
  row.decode = decode_blocks<Codec>;
  row.encode = encode_blocks<Codec>;
  return row;
}

template <class Integer>
constexpr ElementFormat integer_row(std::string_view name, DType dtype, std::string_view npy_code,
                                    std::array<std::string_view, 4> aliases) {
  const FormatKind kind =
      std::is_signed_v<Integer> ? FormatKind::signed_integer : FormatKind::unsigned_integer;
  return format_row<NativeCodec<Integer>>(name, kind, dtype, {.aliases = aliases, .npy_code = npy_code});
}

/// Within each kind, narrower rows come first.
constexpr std::array kElementFormats{
    format_row<F16Codec>("f16", FormatKind::floating, DType::f16,
                         {.aliases = {"float16", "half", "fp16"},
                          .npy_code = "f2",
                          .floats = {11, -14, 15, 0x1p-10, 0x1p-14, 65504.0}}),
    // NumPy has no bfloat16, and saves that of ml_dtypes as two plain bytes.
    format_row<Bf16Codec>(
        "bf16", FormatKind::floating, DType::bf16,
        {.aliases = {"bfloat16"}, .npy_code = "V2", .floats = {8, -126, 127, 0x1p-7, 0x1p-126, 0x1.fep127}}),
    format_row<NativeCodec<float>>("f32", FormatKind::floating, DType::f32,
                                   {.aliases = {"float32", "float", "single", "fp32"},
                                    .npy_code = "f4",
                                    .floats = {24, -126, 127, 0x1p-23, 0x1p-126, FLT_MAX}}),
    format_row<NativeCodec<double>>("f64", FormatKind::floating, DType::f64,
                                    {.aliases = {"float64", "double", "fp64"},
                                     .npy_code = "f8",
                                     .floats = {53, -1022, 1023, 0x1p-52, 0x1p-1022, DBL_MAX}}),
    integer_row<int8_t>("i8", DType::i8, "i1", {"int8"}),
    integer_row<int16_t>("i16", DType::i16, "i2", {"int16", "short"}),
    integer_row<int32_t>("i32", DType::i32, "i4", {"int32", "int"}),
    integer_row<int64_t>("i64", DType::i64, "i8", {"int64", "long"}),
    integer_row<uint8_t>("u8", DType::u8, "u1", {"uint8"}),
    integer_row<uint16_t>("u16", DType::u16, "u2", {"uint16"}),
    integer_row<uint32_t>("u32", DType::u32, "u4", {"uint32"}),
    integer_row<uint64_t>("u64", DType::u64, "u8", {"uint64"}),
    format_row<BoolCodec>("bool", FormatKind::boolean, DType::boolean,
                          {.aliases = {"bool_", "boolean"}, .npy_code = "b1"}),
    format_row<Q8Codec>("q8_0", FormatKind::block, DType::f32, {.scale_dtype = DType::f16}),
};

constexpr std::array<const ElementFormat*, kMaxDTypes> index_by_dtype() {
  std::array<const ElementFormat*, kMaxDTypes> index{};
  for (const ElementFormat& format : kElementFormats) {
    if (format.kind != FormatKind::block) index.at(static_cast<size_t>(format.dtype)) = &format;
  }
  return index;
}

}  // namespace

constinit const std::array<const ElementFormat*, kMaxDTypes> kFormatOfDType = index_by_dtype();

std::span<const ElementFormat> element_formats() { return kElementFormats; }

}  // namespace opgate
