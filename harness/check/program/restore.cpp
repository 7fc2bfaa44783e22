#include "harness/check/program/restore.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "backends/capture/texel_formats.hpp"

namespace opgate {
namespace {

using capture::SavedResource;
using capture::TexelFormat;

std::string resource_name(const SavedResource& resource) {
  if (!resource.name.empty()) return resource.name;
  if (resource.address != 0) return fmt::format("the buffer at {:#x}", resource.address);
  return fmt::format("set {}, binding {}{}", resource.set, resource.binding,
                     resource.element > 0 ? fmt::format(", element {}", resource.element) : "");
}

Robustness robustness_from(capture::Robust robust) {
  if (robust == capture::Robust::none) return Robustness::none;
  return robust == capture::Robust::zero ? Robustness::zero : Robustness::bounded;
}

DType dtype_of_channel(const TexelFormat& format) {
  const auto by_size = [&](DType one, DType two, DType four) {
    return format.channel_bytes == 1 ? one : format.channel_bytes == 2 ? two : four;
  };
  if (format.number == TexelFormat::Number::uint) return by_size(DType::u8, DType::u16, DType::u32);
  if (format.number == TexelFormat::Number::sint) return by_size(DType::i8, DType::i16, DType::i32);
  return format.channel_bytes == 2 ? DType::f16 : DType::f32;
}

/// The interpreter has no normalized formats, so such an image becomes one of floats.
std::vector<float> normalized_channels(const TexelFormat& format, std::string_view bytes) {
  const bool is_signed = format.number == TexelFormat::Number::snorm;
  const int32_t range = 1 << 8 * format.channel_bytes;
  const auto largest = static_cast<float>((is_signed ? range / 2 : range) - 1);
  std::vector<float> values(bytes.size() / format.channel_bytes);
  for (size_t i = 0; i < values.size(); ++i) {
    int32_t stored = 0;
    std::memcpy(&stored, &bytes[i * format.channel_bytes], format.channel_bytes);
    if (is_signed && stored >= range / 2) stored -= range;
    values[format.blue_first && i % 2 == 0 ? i ^ 2 : i] =
        std::max(static_cast<float>(stored) / largest, -1.0F);
  }
  return values;
}

/// The buffers that have an address, with those that overlap joined. The result is withheld if they were not
/// recorded together.
std::vector<SavedResource> addressed_ranges(const capture::SavedDispatch& saved) {
  std::vector<SavedResource> buffers = saved.resources;
  std::erase_if(buffers, [](const SavedResource& each) {
    return each.kind < SavedResource::Kind::address || each.size == 0;
  });
  std::ranges::stable_sort(buffers, {}, &SavedResource::address);
  std::vector<SavedResource> ranges;
  for (const SavedResource& buffer : buffers) {
    if (ranges.empty() || buffer.address - ranges.back().address >= ranges.back().size) {
      ranges.push_back(buffer);
      continue;
    }
    SavedResource& range = ranges.back();
    const uint64_t distance = buffer.address - range.address;
    if (!buffer.has_block() || buffer.block != range.block || buffer.offset != range.offset + distance)
      range.kind = SavedResource::Kind::withheld;
    range.size = std::max(range.size, distance + buffer.size);
  }
  return ranges;
}

}  // namespace

RestoredMemory::RestoredMemory(const capture::SavedDispatch& saved, interpreter::Launch& launch) {
  launch.push_constants =
      &add_memory("the push constants", saved.push_constants, saved.push_constants.size());
  for (const SavedResource& resource : saved.resources) {
    if (resource.kind < SavedResource::Kind::address)
      launch.descriptors[{resource.set, resource.binding, resource.element}] = window_for(saved, resource);
  }
  for (const SavedResource& range : addressed_ranges(saved)) {
    interpreter::Window& window = launch.addresses[range.address] = window_for(saved, range);
    window.robustness = Robustness::none;  // Robust access does not cover device addresses.
  }
}

interpreter::Memory& RestoredMemory::add_memory(std::string name, std::string_view bytes, size_t size,
                                                std::optional<interpreter::ImageShape> image) {
  interpreter::Memory& memory = memories_.emplace_back(std::move(name), size, image);
  std::ranges::copy(std::as_bytes(std::span(bytes)), memory.bytes().begin());
  return memory;
}

interpreter::Memory& RestoredMemory::add_image(const SavedResource& image, std::string_view bytes) {
  const TexelFormat& format = *capture::find_texel_format(image.format);
  if (format.number > TexelFormat::Number::snorm)
    return add_memory(resource_name(image), bytes, bytes.size(),
                      {{image.extent, dtype_of_channel(format), format.channels}});
  const std::vector<float> values = normalized_channels(format, bytes);
  const std::string_view floats(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  return add_memory(resource_name(image), floats, floats.size(),
                    {{image.extent, DType::f32, format.channels}});
}

interpreter::Window RestoredMemory::window_for(const capture::SavedDispatch& saved,
                                               const SavedResource& resource) {
  interpreter::Window window{.robustness = robustness_from(resource.robust), .name = resource_name(resource)};
  const bool is_image = resource.kind == SavedResource::Kind::image;
  if (resource.kind == SavedResource::Kind::withheld) {
    window.size = std::min<uint64_t>(resource.size, std::numeric_limits<int64_t>::max());
  } else if (!resource.has_block()) {
    window.memory =
        &add_memory(window.name, "", 0,
                    is_image ? std::optional(interpreter::ImageShape{.extent = {0, 0, 0}}) : std::nullopt);
  } else if (is_image) {
    interpreter::Memory*& memory =
        known_[{resource.block, resource.offset, resource.format, resource.extent}];
    if (memory == nullptr)
      memory = &add_image(resource, saved.blocks[resource.block].substr(resource.offset, resource.size));
    window.memory = memory;
  } else {
    const std::string_view block = saved.blocks[resource.block];
    interpreter::Memory*& memory = known_[{resource.block, 0, 0, {}}];
    if (memory == nullptr) memory = &add_memory(window.name, block, (block.size() + 3) / 4 * 4);
    window.memory = memory;
    window.offset = resource.offset;
    window.size = resource.size;
  }
  return window;
}

void RestoredMemory::check_outputs(interpreter::Inspector& inspector) const {
  size_t number = 0;
  for (const interpreter::Memory& memory : memories_) {
    const auto& image = memory.image();
    inspector.check_output(number++, memory,
                           image ? size_of(image->dtype) * image->channels : sizeof(uint32_t), 1, {});
  }
}

}  // namespace opgate
