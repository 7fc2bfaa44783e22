#include "ops/tensor/dtype.hpp"

#include <algorithm>
#include <string>

#include "ops/tensor/foreign_formats.hpp"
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
  if (block_elements == 1) return "element";
  return block_elements == kWholeTensor ? "byte" : "block";
}

const ElementFormat* find_format(std::string_view text) {
  const std::string lower = lowercase(text);
  const std::string_view word = without_prefix(lower, {"torch.", "numpy.", "np.", "ggml_type_"});
  for (const ElementFormat& format : element_formats()) {
    if (format.name.size() == word.size() && lowercase(format.name) == word) return &format;
    if (!word.empty() && std::ranges::count(format.aliases, word) > 0) return &format;
  }
  return nullptr;
}

const ElementFormat& parse_format(std::string_view text) {
  if (const ElementFormat* format = find_format(text)) return *format;
  if (text.find(':') != std::string_view::npos) return parse_sized_format(text);
  std::vector<std::string> known;
  for (const ElementFormat& format : element_formats()) {
    known.emplace_back(format.name);
    for (const std::string_view alias : format.aliases) {
      if (!alias.empty()) known.emplace_back(alias);
    }
  }
  const std::string lower = lowercase(text);
  fail("unknown dtype \"{}\" (there are f16, bf16, f32, f64, i8 to i64, u8 to u64, bool and block formats){}",
       text, did_you_mean(without_prefix(lower, {"torch.", "numpy.", "np."}), known));
}

DType parse_dtype(std::string_view text) {
  const ElementFormat& format = parse_format(text);
  if (format.is_block())
    fail("{} is a block format, which can only be the dtype of one tensor or of a cast", format.name);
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
