#include "backends/plugin/declared_formats.hpp"

#include <fmt/ranges.h>

#include "backends/plugin/decoder_checks.hpp"
#include "ops/plan/kernel.hpp"
#include "support/error.hpp"
#include "support/text/strings.hpp"

namespace opgate::plugin {
namespace {

constexpr size_t kLargestBlock = 4096;

/// A format that is not in the table is spelled NAME:ELEMENTS:BYTES.
std::string key_of(std::string_view name) { return lowercase(name.substr(0, name.find(':'))); }

/// Whether the tensor's bytes can be blocks of this format. A case's `storage` only names its format.
bool is_stored_as(const TensorDesc& desc, const OpgateFormat& format) {
  const ElementFormat& own = desc.format();
  if (!own.is_opaque())
    return own.block_elements == format.block_elements && own.block_bytes == format.block_bytes;
  return desc.is_contiguous() && desc.size(-1) % format.block_elements == 0 &&
         own.block_bytes == static_cast<size_t>(desc.numel() / format.block_elements) * format.block_bytes;
}

}  // namespace

DeclaredFormats::DeclaredFormats(std::span<const OpgateFormat> formats) {
  for (const OpgateFormat& format : formats) {
    if (format.name == nullptr) fail("the plugin declares a format with no name");
    for (const size_t size : {static_cast<size_t>(format.block_elements), format.block_bytes}) {
      if (size == 0 || size > kLargestBlock)
        fail("a block of the plugin's format {} must have 1 to {} elements and bytes", format.name,
             kLargestBlock);
    }
    const std::string key = key_of(format.name);
    const ElementFormat* row = find_format(key);
    if (row != nullptr &&
        (row->block_elements != format.block_elements || row->block_bytes != format.block_bytes)) {
      fail("the plugin's {} has blocks of {} elements in {} bytes, but opgate's has {} elements in {} bytes",
           format.name, format.block_elements, format.block_bytes, row->block_elements, row->block_bytes);
    }
    const bool decoded_by_plugin = format.decode != nullptr && (row == nullptr || row->is_foreign());
    if (!by_name_.try_emplace(key, Declared{&format, decoded_by_plugin}).second)
      fail("the plugin declares the format {} twice", format.name);
    if (!decoded_by_plugin) continue;
    provide_decoder(format.name, format.block_elements, format.block_bytes,
                    [format](const std::byte* blocks, std::span<float> values) {
                      format.decode(format.context, blocks,
                                    values.size() / static_cast<size_t>(format.block_elements),
                                    values.data());
                    });
  }
}

const OpgateFormat* DeclaredFormats::find(const TensorDesc& desc) const {
  if (desc.block_format == nullptr) return nullptr;
  const auto found = by_name_.find(key_of(desc.format().name));
  if (found == by_name_.end())
    throw Unsupported(fmt::format("the plugin does not declare the format {}", desc.format().name));
  const Declared& declared = found->second;
  const OpgateFormat& format = *declared.format;
  if (!is_stored_as(desc, format)) {
    throw Unsupported(fmt::format("{} is not in blocks of {} elements and {} bytes, as the plugin's {} is",
                                  to_string(desc), format.block_elements, format.block_bytes, format.name));
  }
  if (declared.decoded_by_plugin && !declared.checked) {
    if (const std::optional<std::string> problem = decoder_problem(format))
      fail("the plugin's decoder for {} can't give the expected values: {}", format.name, *problem);
    declared.checked = true;
  }
  return &format;
}

std::vector<std::string> DeclaredFormats::notes() const {
  std::vector<std::string> trusted;
  for (const auto& [key, declared] : by_name_) {
    if (declared.decoded_by_plugin && !has_known_values(declared.format->name))
      trusted.emplace_back(declared.format->name);
  }
  if (trusted.empty()) return {};
  return {
      fmt::format("the values of {} come from the plugin's own decoder, so a bug that a kernel shares with "
                  "that decoder passes",
                  fmt::join(trusted, ", "))};
}

}  // namespace opgate::plugin
