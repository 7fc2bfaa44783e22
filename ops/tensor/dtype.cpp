#include "ops/tensor/dtype.hpp"

#include <string>

#include "support/error.hpp"
#include "support/text/strings.hpp"
#include "support/text/suggest.hpp"

namespace opgate {
namespace {

/// For each dtype: our name, then NumPy's and PyTorch's.
constexpr std::array<std::array<std::string_view, 5>, 13> kSpellings{{
    {"f16", "float16", "half", "fp16"},
    {"bf16", "bfloat16"},
    {"f32", "float32", "float", "single", "fp32"},
    {"f64", "float64", "double", "fp64"},
    {"i8", "int8"},
    {"i16", "int16", "short"},
    {"i32", "int32", "int"},
    {"i64", "int64", "long"},
    {"u8", "uint8"},
    {"u16", "uint16"},
    {"u32", "uint32"},
    {"u64", "uint64"},
    {"bool", "bool_", "boolean"},
}};

}  // namespace

std::string_view name(DType dtype) { return kSpellings[static_cast<size_t>(dtype)][0]; }

DType parse_dtype(std::string_view text) {
  const std::string lower = lowercase(text);
  const std::string_view word = without_prefix(lower, {"torch.", "numpy.", "np."});
  std::vector<std::string> known;
  for (size_t index = 0; index < kSpellings.size(); ++index) {
    for (const std::string_view spelling : kSpellings[index]) {
      if (spelling.empty()) break;
      if (spelling == word) return static_cast<DType>(index);
      known.emplace_back(spelling);
    }
  }
  fail("unknown dtype \"{}\" (there are f16, bf16, f32, f64, i8 to i64, u8 to u64 and bool){}", text,
       did_you_mean(word, known));
}

DType bits_of(DType dtype) {
  switch (size_of(dtype)) {
    case 1: return DType::u8;
    case 2: return DType::u16;
    case 4: return DType::u32;
    default: return DType::u64;
  }
}

DType wider_float(DType a, DType b) {
  if (a == b) return a;
  return a == DType::f64 || b == DType::f64 ? DType::f64 : DType::f32;
}

int64_t lowest_integer(DType dtype) {
  return is_signed_integer(dtype) ? -static_cast<int64_t>(highest_integer(dtype)) - 1 : 0;
}

uint64_t highest_integer(DType dtype) {
  if (dtype == DType::boolean) return 1;
  return UINT64_MAX >> (64 - 8 * size_of(dtype) + (is_signed_integer(dtype) ? 1 : 0));
}

int64_t wrap_integer(DType dtype, int64_t value) {
  if (dtype == DType::boolean) return value != 0 ? 1 : 0;
  const size_t spare = 64 - 8 * size_of(dtype);
  const uint64_t top = static_cast<uint64_t>(value) << spare;
  return is_signed_integer(dtype) ? static_cast<int64_t>(top) >> spare : static_cast<int64_t>(top >> spare);
}

std::vector<DType> DTypeSet::list() const {
  std::vector<DType> dtypes;
  for (size_t index = 0; index < kSpellings.size(); ++index) {
    if (contains(static_cast<DType>(index))) dtypes.push_back(static_cast<DType>(index));
  }
  return dtypes;
}

}  // namespace opgate
