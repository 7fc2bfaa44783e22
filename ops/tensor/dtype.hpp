#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace opgate {

/// The type of a tensor's values. The order of these names has no meaning.
enum class DType : uint8_t { f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, boolean };

enum class FormatKind : uint8_t {
  floating,
  signed_integer,
  unsigned_integer,
  boolean,  ///< One byte, 0 or 1.
  block,    ///< Several elements are encoded together, as in quantised weights.
};

/// The constants of a float dtype.
struct FloatFormat {
  int digits = 0;        ///< Significand bits, including the hidden bit.
  int min_exponent = 0;  ///< The exponent of the smallest normal number.
  int max_exponent = 0;  ///< The exponent of the largest finite number.
  double epsilon = 0;    ///< One whole ULP of 1.
  double min_normal = 0;
  double max = 0;
};

struct BlockScheme;

/// How elements are stored in memory: one row of the table in element_formats.cpp. Each dtype has a row whose
/// blocks hold one element. A block format stores consecutive elements of the last dim together. Rows last as
/// long as the program, and can be compared by address.
struct ElementFormat {
  /// The value of `block_elements` for a format whose one block holds the whole tensor.
  static constexpr int64_t kWholeTensor = 0;

  std::string_view name;
  FormatKind kind = FormatKind::block;
  /// The dtype of the decoded values, which is the dtype that an op sees.
  DType dtype = DType::f32;
  int64_t block_elements = 1;
  size_t block_bytes = 0;
  /// Call these through `decode` and `encode`.
  void (*decoder)(const ElementFormat&, const std::byte* blocks, std::span<double> values) = nullptr;
  void (*encoder)(const ElementFormat&, std::span<const double> values, std::byte* blocks) = nullptr;

  std::array<std::string_view, 4> aliases;  ///< Its names in NumPy and PyTorch.
  std::string_view npy_code;                ///< Its type code in a .npy header, if it has one.
  FloatFormat floats;                       ///< Set for a float dtype.
  /// The dtype of a block's scales. Guards are filled with NaN or huge values of this dtype.
  std::optional<DType> scale_dtype;
  /// The layout of a block, if opgate knows it.
  const BlockScheme* scheme = nullptr;

  bool is_block() const { return kind == FormatKind::block; }
  /// It is a case's `storage`: bytes that nothing can decode.
  bool is_opaque() const { return block_elements == kWholeTensor; }
  /// Only a plugin can decode it: see `provide_decoder`.
  bool is_foreign() const { return is_block() && scheme == nullptr && !is_opaque(); }

  /// Convert between values and the whole blocks that store them. Encoding rounds. Each may be called only if
  /// its test below is true.
  void decode(const std::byte* blocks, std::span<double> values) const { decoder(*this, blocks, values); }
  void encode(std::span<const double> values, std::byte* blocks) const { encoder(*this, values, blocks); }
  bool decodes() const;
  bool encodes() const { return encoder != nullptr; }

  /// The bytes that store this many elements, which must be whole blocks.
  size_t bytes_for(int64_t elements) const {
    return block_elements == kWholeTensor ? block_bytes
                                          : static_cast<size_t>(elements / block_elements) * block_bytes;
  }
  /// The unit in which messages count memory, and its size: an element, a block or a byte.
  std::string_view unit_name() const;
  size_t unit_bytes() const { return block_elements == kWholeTensor ? 1 : block_bytes; }
};

/// Every row of the table.
std::span<const ElementFormat> element_formats();

/// Finds a row by its name or an alias, in any letter case. Null if there is none.
const ElementFormat* find_format(std::string_view text);
/// The same, but "NAME:ELEMENTS:BYTES" makes a row for a format that a plugin decodes. Throws Error, with a
/// suggestion.
const ElementFormat& parse_format(std::string_view text);

/// Decodes whole blocks. Several threads may call it at once.
using BlockDecoder = std::function<void(const std::byte* blocks, std::span<float> values)>;

/// Lets this process decode a format, and returns its row. An empty function withdraws the decoder. A format
/// whose layout opgate knows keeps its own decoder. Throws Error if the table has other sizes for that name.
const ElementFormat& provide_decoder(std::string_view name, int64_t block_elements, size_t block_bytes,
                                     BlockDecoder decoder);

/// The row for a case's `storage`: `bytes` bytes that opgate cannot decode, which stand for a whole tensor of
/// `dtype` values.
const ElementFormat& storage_format(std::string_view name, DType dtype, size_t bytes);

/// DTypeSet has this many bits.
constexpr size_t kMaxDTypes = 32;
/// The table's index. Use `format_of`.
extern const std::array<const ElementFormat*, kMaxDTypes> kFormatOfDType;

inline const ElementFormat& format_of(DType dtype) { return *kFormatOfDType[static_cast<size_t>(dtype)]; }

/// "f32", "bool"...
inline std::string_view name(DType dtype) { return format_of(dtype).name; }

/// Like `parse_format`, but throws Error for a block format.
DType parse_dtype(std::string_view text);

/// The bytes of one element.
inline size_t size_of(DType dtype) { return format_of(dtype).block_bytes; }

inline bool is_float(DType dtype) { return format_of(dtype).kind == FormatKind::floating; }
inline bool is_signed_integer(DType dtype) { return format_of(dtype).kind == FormatKind::signed_integer; }
inline bool is_unsigned_integer(DType dtype) { return format_of(dtype).kind == FormatKind::unsigned_integer; }
inline bool is_integer(DType dtype) { return is_signed_integer(dtype) || is_unsigned_integer(dtype); }

/// The unsigned integer dtype of the same width. A kernel that only copies bits uses it.
DType bits_of(DType dtype);

/// The float dtype that holds every value of both. For f16 and bf16 that is f32.
DType wider_float(DType a, DType b);

/// The limits of an integer dtype, or of bool.
int64_t lowest_integer(DType dtype);
uint64_t highest_integer(DType dtype);

/// Wraps an integer to the range of a dtype; for bool the result is `value != 0`. Integers of every dtype are
/// passed as int64_t, and a u64 by its bits.
int64_t wrap_integer(DType dtype, int64_t value);

class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) mask_ |= 1U << static_cast<unsigned>(dtype);
  }

  constexpr bool contains(DType dtype) const { return (mask_ >> static_cast<unsigned>(dtype) & 1U) != 0; }
  constexpr DTypeSet operator|(DTypeSet other) const {
    other.mask_ |= mask_;
    return other;
  }
  constexpr bool operator==(const DTypeSet&) const = default;
  /// In the order of the table.
  std::vector<DType> list() const;

 private:
  uint32_t mask_ = 0;
};

constexpr DTypeSet kFloats{DType::f16, DType::bf16, DType::f32, DType::f64};
constexpr DTypeSet kSignedIntegers{DType::i8, DType::i16, DType::i32, DType::i64};
constexpr DTypeSet kUnsignedIntegers{DType::u8, DType::u16, DType::u32, DType::u64};
constexpr DTypeSet kIntegers = kSignedIntegers | kUnsignedIntegers;
constexpr DTypeSet kNumbers = kFloats | kIntegers;
constexpr DTypeSet kBool{DType::boolean};
constexpr DTypeSet kAllDTypes = kNumbers | kBool;

}  // namespace opgate
