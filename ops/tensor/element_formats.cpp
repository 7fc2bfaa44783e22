// The table of element formats. To add a block format, describe it in block_table.hpp and add a row.
#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "ops/tensor/block_table.hpp"
#include "ops/tensor/dtype.hpp"
#include "ops/tensor/float_format.hpp"
#include "ops/tensor/foreign_formats.hpp"
#include "support/os/simd.hpp"

namespace opgate {
namespace {

static_assert(std::endian::native == std::endian::little);

// A codec describes one dtype: its stored type, and `decode` and `encode`.

struct F16Codec {
  using Stored = uint16_t;

  static void decode(Stored bits, double* value) {
    const uint64_t field = bits & 0x7fff;
    auto size = std::bit_cast<double>((field + (uint64_t{1023 - 15} << 10)) << 42);
    if (field < 0x400) size = static_cast<double>(field) * 0x1p-24;
    if (field == 0x7c00) size = std::numeric_limits<double>::infinity();
    if (field > 0x7c00) size = std::numeric_limits<double>::quiet_NaN();
    *value = std::bit_cast<double>(std::bit_cast<uint64_t>(size) | (bits & uint64_t{0x8000}) << 48);
  }

  static Stored encode(const double* value) {
    const uint64_t sign = std::bit_cast<uint64_t>(*value) >> 48 & 0x8000;
    // Any larger number rounds to infinity too, whose bits follow those of the largest float.
    const double size = std::min(std::abs(*value), 0x1p16);
    const double rounded = round_normal(size, dropped_bits({.digits = 11}), Rounding::nearest_even);
    const uint64_t normal = (std::bit_cast<uint64_t>(rounded) >> 42) - (uint64_t{1023 - 15} << 10);
    // The last bit of this sum has the value of the least subnormal.
    const uint64_t subnormal = std::bit_cast<uint64_t>(size + 0x1p28) & 0x7ff;
    return static_cast<Stored>(sign | (std::isnan(size) ? 0x7e00 : size < 0x1p-14 ? subnormal : normal));
  }
};

struct Bf16Codec {
  using Stored = uint16_t;

  static void decode(Stored bits, double* value) { *value = std::bit_cast<float>(uint32_t{bits} << 16); }
  static Stored encode(const double* value) {
    return std::bit_cast<uint32_t>(static_cast<float>(round_to(DType::bf16, *value))) >> 16;
  }
};

/// For a dtype that C++ has. An integer wraps.
template <class Number>
struct NativeCodec {
  using Stored = Number;

  static void decode(Stored number, double* value) { *value = static_cast<double>(number); }
  static Stored encode(const double* value) {
    if (std::is_floating_point_v<Stored>) return static_cast<Stored>(*value);
    return *value < 0 ? static_cast<Stored>(static_cast<int64_t>(*value))
                      : static_cast<Stored>(static_cast<uint64_t>(*value));
  }
};

/// Decodes any byte as its number, so that a kernel which writes 255 for true is detected.
struct BoolCodec : NativeCodec<uint8_t> {
  static Stored encode(const double* value) { return std::abs(*value) >= 1 ? 1 : 0; }
};

/// Many callers convert a single element, for which choosing the vector instructions would take most of the
/// time.
template <class Loop>
void convert(size_t elements, const Loop& loop) {
  if (elements == 1) return loop();
  vectorised(loop);
}

template <class Codec>
void decode_elements(const ElementFormat& /*format*/, const std::byte* bytes, std::span<double> values) {
  convert(values.size(), [=] {
    for (size_t index = 0; index < values.size(); ++index) {
      typename Codec::Stored stored;
      std::memcpy(&stored, bytes + index * sizeof(stored), sizeof(stored));
      Codec::decode(stored, &values[index]);
    }
  });
}

template <class Codec>
void encode_elements(const ElementFormat& /*format*/, std::span<const double> values, std::byte* bytes) {
  convert(values.size(), [=] {
    for (size_t index = 0; index < values.size(); ++index) {
      const typename Codec::Stored stored = Codec::encode(&values[index]);
      std::memcpy(bytes + index * sizeof(stored), &stored, sizeof(stored));
    }
  });
}

void decode_by_scheme(const ElementFormat& format, const std::byte* blocks, std::span<double> values) {
  const BlockScheme& scheme = *format.scheme;
  for (size_t first = 0; first < values.size(); first += scheme.elements, blocks += scheme.bytes)
    decode_block(scheme, unpack_block(scheme, blocks), &values[first]);
}

void encode_by_scheme(const ElementFormat& format, std::span<const double> values, std::byte* blocks) {
  const BlockScheme& scheme = *format.scheme;
  for (size_t first = 0; first < values.size(); first += scheme.elements, blocks += scheme.bytes)
    pack_block(scheme, quantise_block(scheme, &values[first]), blocks);
}

/// Completes a row with what its codec says.
template <class Codec>
constexpr ElementFormat format_row(std::string_view name, FormatKind kind, DType dtype, ElementFormat row) {
  row.name = name;
  row.kind = kind;
  row.dtype = dtype;
  row.block_bytes = sizeof(typename Codec::Stored);
  row.decoder = decode_elements<Codec>;
  row.encoder = encode_elements<Codec>;
  return row;
}

template <class Integer>
constexpr ElementFormat integer_row(std::string_view name, DType dtype, std::string_view npy_code,
                                    std::array<std::string_view, 4> aliases) {
  const FormatKind kind =
      std::is_signed_v<Integer> ? FormatKind::signed_integer : FormatKind::unsigned_integer;
  return format_row<NativeCodec<Integer>>(name, kind, dtype, {.aliases = aliases, .npy_code = npy_code});
}

constexpr ElementFormat block_row(std::string_view name, const BlockScheme& scheme, DType dtype = DType::f32,
                                  std::array<std::string_view, 4> aliases = {}) {
  return {.name = name,
          .dtype = dtype,
          .block_elements = scheme.elements,
          .block_bytes = static_cast<size_t>(scheme.bytes),
          .decoder = decode_by_scheme,
          .encoder = encode_by_scheme,
          .aliases = aliases,
          .scale_dtype = scheme.scale.type == FloatField::Type::f16 ? DType::f16 : DType::u8,
          .scheme = &scheme};
}

/// One of ggml's formats whose codes index a large codebook.
constexpr ElementFormat codebook_row(std::string_view name, size_t bytes) {
  return {.name = name,
          .block_elements = 256,
          .block_bytes = bytes,
          .decoder = decode_by_plugin,
          .scale_dtype = DType::f16};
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
    block_row("q1_0", block_table::kQ10),
    block_row("q2_0", block_table::kQ20),
    block_row("q4_0", block_table::kQ40),
    block_row("q4_1", block_table::kQ41),
    block_row("q5_0", block_table::kQ50),
    block_row("q5_1", block_table::kQ51),
    block_row("q8_0", block_table::kQ80),
    block_row("q8_1", block_table::kQ81),
    block_row("q2_K", block_table::kQ2K),
    block_row("q3_K", block_table::kQ3K),
    block_row("q4_K", block_table::kQ4K),
    block_row("q5_K", block_table::kQ5K),
    block_row("q6_K", block_table::kQ6K),
    block_row("q8_K", block_table::kQ8K),
    block_row("iq4_nl", block_table::kIq4Nl),
    block_row("iq4_xs", block_table::kIq4Xs),
    block_row("tq1_0", block_table::kTq10),
    block_row("tq2_0", block_table::kTq20),
    block_row("mxfp4", block_table::kMxfp4),
    block_row("nvfp4", block_table::kNvfp4),
    block_row("f8_e4m3fn", block_table::kF8E4m3, DType::f32, {"float8_e4m3fn", "f8_e4m3", "e4m3fn", "e4m3"}),
    block_row("f8_e5m2", block_table::kF8E5m2, DType::f32, {"float8_e5m2", "e5m2"}),
    block_row("i4", block_table::kI4, DType::i8, {"int4"}),
    block_row("u4", block_table::kU4, DType::u8, {"uint4"}),
    block_row("i4_plus8", block_table::kI4Plus8, DType::i8),
    block_row("i4_plus8_high", block_table::kI4Plus8High, DType::i8),
    codebook_row("iq1_s", 50),
    codebook_row("iq1_m", 56),
    codebook_row("iq2_xxs", 66),
    codebook_row("iq2_xs", 74),
    codebook_row("iq2_s", 82),
    codebook_row("iq3_xxs", 98),
    codebook_row("iq3_s", 110),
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
