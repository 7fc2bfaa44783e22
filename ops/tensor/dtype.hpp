#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

namespace opgate {

enum class DType : uint8_t { f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, boolean };

/// "f32", "bool"...
std::string_view name(DType dtype);

/// Reads our names and NumPy's and PyTorch's, in any letter case. Throws Error, with a suggestion.
DType parse_dtype(std::string_view text);

/// Bytes an element. A bool is one byte, 0 or 1.
constexpr size_t size_of(DType dtype) {
  constexpr std::array<uint8_t, 13> kSizes{2, 2, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8, 1};
  return kSizes[static_cast<size_t>(dtype)];
}

constexpr bool is_float(DType dtype) { return dtype <= DType::f64; }
constexpr bool is_signed_integer(DType dtype) { return dtype >= DType::i8 && dtype <= DType::i64; }
constexpr bool is_unsigned_integer(DType dtype) { return dtype >= DType::u8 && dtype <= DType::u64; }
constexpr bool is_integer(DType dtype) { return is_signed_integer(dtype) || is_unsigned_integer(dtype); }

/// The unsigned integer of the same width: what a kernel that only moves bits needs to know.
DType bits_of(DType dtype);

/// The float dtype that holds every value of both: f32 for f16 with bf16.
DType wider_float(DType a, DType b);

/// The limits of an integer dtype, or of bool.
int64_t lowest_integer(DType dtype);
uint64_t highest_integer(DType dtype);

/// Integers are carried as int64_t, a u64 by its bits. This wraps one to the dtype; bool gives `!= 0`.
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
  std::vector<DType> list() const;

 private:
  unsigned mask_ = 0;
};

constexpr DTypeSet kFloats{DType::f16, DType::bf16, DType::f32, DType::f64};
constexpr DTypeSet kSignedIntegers{DType::i8, DType::i16, DType::i32, DType::i64};
constexpr DTypeSet kUnsignedIntegers{DType::u8, DType::u16, DType::u32, DType::u64};
constexpr DTypeSet kIntegers = kSignedIntegers | kUnsignedIntegers;
constexpr DTypeSet kNumbers = kFloats | kIntegers;
constexpr DTypeSet kBool{DType::boolean};
constexpr DTypeSet kAllDTypes = kNumbers | kBool;

}  // namespace opgate
