// Formats whose layout opgate does not know: a case's `storage`, and the formats that a plugin decodes.
#include "ops/tensor/foreign_formats.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>

#include "support/error.hpp"
#include "support/text/strings.hpp"

namespace opgate {
namespace {

constexpr int64_t kMostInForeignBlock = 65536;

struct ForeignFormats {
  std::mutex mutex;
  std::map<std::tuple<std::string, DType, int64_t, size_t>, ElementFormat> rows;
  std::map<const ElementFormat*, std::shared_ptr<const BlockDecoder>> decoders;
};

ForeignFormats& foreign_formats() {
  static ForeignFormats formats;
  return formats;
}

const ElementFormat& foreign_row(std::string_view name, DType dtype, int64_t elements, size_t bytes) {
  ForeignFormats& formats = foreign_formats();
  const std::scoped_lock lock(formats.mutex);
  const auto [row, is_new] = formats.rows.try_emplace({std::string(name), dtype, elements, bytes});
  if (is_new) {
    row->second = {std::get<std::string>(row->first), FormatKind::block, dtype, elements, bytes};
    if (elements != ElementFormat::kWholeTensor) row->second.decoder = decode_by_plugin;
  }
  return row->second;
}

std::shared_ptr<const BlockDecoder> provided_decoder(const ElementFormat& format) {
  ForeignFormats& formats = foreign_formats();
  const std::scoped_lock lock(formats.mutex);
  const auto found = formats.decoders.find(&format);
  return found == formats.decoders.end() ? nullptr : found->second;
}

int64_t foreign_size(std::string_view text) {
  int64_t size = 0;
  const bool whole =
      std::from_chars(text.data(), text.data() + text.size(), size).ptr == text.data() + text.size();
  return whole && size >= 1 && size <= kMostInForeignBlock ? size : 0;
}

}  // namespace

bool ElementFormat::decodes() const {
  return is_foreign() ? provided_decoder(*this) != nullptr : decoder != nullptr;
}

void decode_by_plugin(const ElementFormat& format, const std::byte* blocks, std::span<double> values) {
  const std::shared_ptr<const BlockDecoder> decoder = provided_decoder(format);
  if (!decoder) fail("{} can be decoded only by a plugin that knows this format", format.name);
  std::vector<float> floats(values.size());
  (*decoder)(blocks, floats);
  std::ranges::copy(floats, values.begin());
}

const ElementFormat& parse_sized_format(std::string_view text) {
  const size_t first = text.find(':');
  const size_t last = text.rfind(':');
  const int64_t elements = first == last ? 0 : foreign_size(text.substr(first + 1, last - first - 1));
  const int64_t bytes = foreign_size(text.substr(last + 1));
  if (first == 0 || elements == 0 || bytes == 0) {
    fail(R"(the dtype "{}" must be NAME:ELEMENTS:BYTES, with a block's sizes from 1 to {})", text,
         kMostInForeignBlock);
  }
  const std::string_view name = text.substr(0, first);
  if (const ElementFormat* known = find_format(name)) {
    if (known->block_elements == elements && std::cmp_equal(known->block_bytes, bytes)) return *known;
    fail("a block of {} has {} elements in {} bytes, not {} in {}", known->name, known->block_elements,
         known->block_bytes, elements, bytes);
  }
  return foreign_row(fmt::format("{}:{}:{}", lowercase(name), elements, bytes), DType::f32, elements,
                     static_cast<size_t>(bytes));
}

const ElementFormat& storage_format(std::string_view name, DType dtype, size_t bytes) {
  return foreign_row(name, dtype, ElementFormat::kWholeTensor, bytes);
}

const ElementFormat& provide_decoder(std::string_view name, int64_t block_elements, size_t block_bytes,
                                     BlockDecoder decoder) {
  const ElementFormat& format =
      parse_sized_format(fmt::format("{}:{}:{}", name, block_elements, block_bytes));
  if (!format.is_foreign()) return format;
  ForeignFormats& formats = foreign_formats();
  const std::scoped_lock lock(formats.mutex);
  formats.decoders[&format] = decoder ? std::make_shared<const BlockDecoder>(std::move(decoder)) : nullptr;
  return format;
}

}  // namespace opgate
