#include "ops/tensor/dtype.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include "support/error.hpp"
#include "support/text/strings.hpp"
#include "support/text/suggest.hpp"

namespace opgate {
namespace {

/// The dtype of the first row that `matches` accepts. There must be one.
template <class Matches>
DType first_dtype(FormatKind kind, const Matches& matches) {
  return std::ranges::find_if(
             element_formats(),
             [&](const ElementFormat& format) { return format.kind == kind && matches(format); })
      ->dtype;
}

bool holds_floats_of(const ElementFormat& format, DType dtype) {
  const FloatFormat& other = format_of(dtype).floats;
  return format.floats.digits >= other.digits && format.floats.max_exponent >= other.max_exponent;
}

}  // namespace

std::string_view ElementFormat::unit_name() const {
  if (!is_block()) return "element";
  return block_elements == kWholeTensor ? "byte" : "block";
}

const ElementFormat& parse_format(std::string_view text) {
  const std::string lower = lowercase(text);
  const std::string_view word = without_prefix(lower, {"torch.", "numpy.", "np."});
  std::vector<std::string> known;
  for (const ElementFormat& format : element_formats()) {
    if (lowercase(format.name) == word) return format;
    known.emplace_back(format.name);
    for (const std::string_view alias : format.aliases) {
      if (alias.empty()) break;
      if (alias == word) return format;
      known.emplace_back(alias);
    }
  }
  fail("unknown dtype \"{}\" (there are f16, bf16, f32, f64, i8 to i64, u8 to u64 and bool){}", text,
       did_you_mean(word, known));
}

const ElementFormat& storage_format(std::string_view name, DType dtype, size_t bytes) {
  static std::mutex mutex;
  static std::map<std::tuple<std::string, DType, size_t>, ElementFormat> rows;
  const std::scoped_lock lock(mutex);
  const auto [row, is_new] = rows.try_emplace({std::string(name), dtype, bytes});
  if (is_new) {
    row->second = {std::get<std::string>(row->first), FormatKind::block, dtype, ElementFormat::kWholeTensor,
                   bytes};
  }
  return row->second;
}

DType parse_dtype(std::string_view text) {
  const ElementFormat& format = parse_format(text);
  if (format.is_block())
    fail("{} is a block format, which can only be the dtype of one input tensor", format.name);
  return format.dtype;
}

DType bits_of(DType dtype) {
  return first_dtype(FormatKind::unsigned_integer,
                     [&](const ElementFormat& format) { return format.block_bytes == size_of(dtype); });
}

DType wider_float(DType a, DType b) {
  if (a == b) return a;
  return first_dtype(FormatKind::floating, [&](const ElementFormat& format) {
    return holds_floats_of(format, a) && holds_floats_of(format, b);
  });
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
  for (const ElementFormat& format : element_formats()) {
    if (!format.is_block() && contains(format.dtype)) dtypes.push_back(format.dtype);
  }
  return dtypes;
}

}  // namespace opgate
