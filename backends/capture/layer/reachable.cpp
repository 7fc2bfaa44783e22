// Finds the buffers and images that a dispatch can reach.
#include <algorithm>
#include <cstring>

#include "backends/capture/layer/snapshot.hpp"
#include "backends/capture/texel_formats.hpp"

namespace opgate::capture {
namespace {

/// Of one dispatch's bytes, buffers that nothing is known to point to may take one part in this many.
constexpr uint64_t kShareOfOtherBuffers = 16;

const TexelFormat& format_of(VkFormat format) {
  const TexelFormat* found = find_texel_format(format);
  if (found == nullptr) throw Skipped{Skip::image_format};
  return *found;
}

/// False if the descriptor is stale.
bool read_buffer(Source& source, const Descriptor& descriptor, uint32_t dynamic_offset) {
  source.buffer = descriptor.buffer.lock();
  source.buffer_offset = descriptor.offset + dynamic_offset;
  if (!source.buffer || !source.buffer->has_memory() || source.buffer_offset >= source.buffer->size)
    return false;
  if (!source.buffer->copyable) throw Skipped{Skip::not_copyable};
  SavedResource& saved = source.saved;
  saved.name = source.buffer->name;
  saved.size = std::min(descriptor.range, source.buffer->size - source.buffer_offset);
  if (saved.kind == SavedResource::Kind::buffer) return saved.size > 0;
  const uint32_t texel_bytes = format_of(descriptor.texel_format).bytes();
  saved.format = descriptor.texel_format;
  saved.extent = {static_cast<uint32_t>(saved.size / texel_bytes), 1, 1};
  saved.size = uint64_t{saved.extent[0]} * texel_bytes;
  return saved.size > 0;
}

bool is_plain_view(const VkImageViewCreateInfo& view, const VkImageCreateInfo& image) {
  const std::array swizzles{view.components.r, view.components.g, view.components.b, view.components.a};
  for (uint32_t i = 0; i < swizzles.size(); ++i) {
    if (swizzles[i] != VK_COMPONENT_SWIZZLE_IDENTITY &&
        static_cast<uint32_t>(swizzles[i]) != VK_COMPONENT_SWIZZLE_R + i)
      return false;
  }
  const VkImageSubresourceRange& range = view.subresourceRange;
  return std::min(range.levelCount, image.mipLevels - range.baseMipLevel) == 1 &&
         view.viewType != VK_IMAGE_VIEW_TYPE_CUBE && view.viewType != VK_IMAGE_VIEW_TYPE_CUBE_ARRAY &&
         (view.viewType == VK_IMAGE_VIEW_TYPE_3D) == (image.imageType == VK_IMAGE_TYPE_3D);
}

/// False if the descriptor is stale.
bool read_image(Source& source, const Descriptor& descriptor) {
  const std::shared_ptr<ImageView> view = descriptor.view.lock();
  if (!view) return false;
  source.image = view->image.lock();
  // The layer has no record of a swapchain's images.
  if (!source.image && !source.optional) throw Skipped{Skip::not_copyable};
  if (!source.image || !source.image->has_memory()) return false;
  const VkImageCreateInfo& image = source.image->info;
  const uint32_t texel_bytes = format_of(view->info.format).bytes();
  if (format_of(image.format).bytes() != texel_bytes || image.samples != VK_SAMPLE_COUNT_1_BIT)
    throw Skipped{Skip::image_format};
  if (!is_plain_view(view->info, image)) throw Skipped{Skip::image_view};
  if (!source.image->copyable) throw Skipped{Skip::not_copyable};
  // A transition from a layout that the image is not really in would destroy its contents.
  if (source.optional && descriptor.layout != VK_IMAGE_LAYOUT_GENERAL) throw Skipped{Skip::image_layout};

  const VkImageSubresourceRange& range = view->info.subresourceRange;
  const uint32_t layers = std::min(range.layerCount, image.arrayLayers - range.baseArrayLayer);
  const auto reduced = [&](uint32_t length) { return std::max(length >> range.baseMipLevel, 1U); };
  source.layers = {VK_IMAGE_ASPECT_COLOR_BIT, range.baseMipLevel, range.baseArrayLayer, layers};
  source.extent = {reduced(image.extent.width), reduced(image.extent.height), reduced(image.extent.depth)};
  source.layout = descriptor.layout;

  SavedResource& saved = source.saved;
  saved.name = source.image->name.empty() ? view->name : source.image->name;
  saved.format = view->info.format;
  saved.extent = {source.extent.width, source.extent.height, source.extent.depth};
  saved.extent[image.imageType == VK_IMAGE_TYPE_1D ? 1 : 2] *= layers;
  saved.size = uint64_t{texel_bytes} * saved.extent[0] * saved.extent[1] * saved.extent[2];
  return true;
}

/// False if the descriptor is stale.
bool read_source(Source& source, const Descriptor& descriptor, uint32_t dynamic_offset,
                 const Robustness& robustness) {
  SavedResource& saved = source.saved;
  bool is_image = false;
  switch (descriptor.type) {
    case VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER:
    case VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE:
    case VK_DESCRIPTOR_TYPE_STORAGE_IMAGE:
      is_image = true;
      saved.kind = SavedResource::Kind::image;
      saved.robust = robustness.images;
      break;
    case VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER: saved.kind = SavedResource::Kind::image; [[fallthrough]];
    case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER:
    case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC: saved.robust = robustness.uniform; break;
    case VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER: saved.kind = SavedResource::Kind::image; [[fallthrough]];
    case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER:
    case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC: saved.robust = robustness.storage; break;
    default: throw Skipped{Skip::descriptor_type};
  }
  if (!descriptor.null)
    return is_image ? read_image(source, descriptor) : read_buffer(source, descriptor, dynamic_offset);
  saved.robust = Robust::zero;
  return true;
}

void add_binding(Reachable& reachable, const CommandBuffer::Contents& contents, ShaderFacts::Binding place) {
  const auto bound = contents.sets.find(place.set);
  if (bound == contents.sets.end() || !bound->second.set || !bound->second.set->layout)
    throw Skipped{Skip::unset_descriptor};
  const std::shared_ptr<DescriptorSet>& set = bound->second.set;
  const auto declared = set->layout->bindings.find(place.binding);
  if (declared == set->layout->bindings.end()) throw Skipped{Skip::unset_descriptor};
  const SetLayout::Binding& layout = declared->second;
  if (layout.type == VK_DESCRIPTOR_TYPE_SAMPLER) return;

  const DescriptorSet::Binding& binding = set->bindings[place.binding];
  if (layout.loose && !bound->second.pushed)
    reachable.watched.push_back({set, place.binding, binding.version});
  const Source blank{.saved = {.set = place.set, .binding = place.binding}, .optional = layout.loose};
  if (layout.type == VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK) {
    Source& source = reachable.sources.emplace_back(blank);
    source.inline_bytes = binding.inline_bytes;
    source.inline_bytes.resize(source.saved.size = layout.count);
    return;
  }
  const size_t before = reachable.sources.size();
  for (const auto& [element, descriptor] : binding.elements) {
    if (element >= layout.count || descriptor.type == VK_DESCRIPTOR_TYPE_SAMPLER) continue;
    const std::vector<uint32_t>& offsets = bound->second.dynamic_offsets;
    const size_t index = layout.first_dynamic + element;
    const uint32_t dynamic_offset =
        is_dynamic(descriptor.type) && index < offsets.size() ? offsets[index] : 0;
    Source source = blank;
    source.saved.element = element;
    if (read_source(source, descriptor, dynamic_offset, contents.pipeline->robustness))
      reachable.sources.push_back(std::move(source));
  }
  if (reachable.sources.size() == before) throw Skipped{Skip::unset_descriptor};
}

bool points_into(std::string_view bytes, const Buffer& buffer) {
  for (size_t at = 0; at + sizeof(uint64_t) <= bytes.size(); at += sizeof(uint32_t)) {
    uint64_t pointer = 0;
    std::memcpy(&pointer, &bytes[at], sizeof pointer);
    if (pointer - buffer.address < buffer.size) return true;
  }
  return false;
}

/// A pointer may be stored anywhere, so a shader that uses addresses can reach any buffer that has one. This
/// takes those that a constant points to, and then as many others as is cheap, from the smallest.
void add_addressed_buffers(Reachable& reachable, Device& device, const CommandBuffer::Contents& contents) {
  std::string constants = contents.push_constants.substr(0, contents.pipeline->layout->push_bytes);
  for (const SavedConstant& constant : contents.pipeline->specialization)
    constants.append(reinterpret_cast<const char*>(&constant.bits), sizeof constant.bits);
  std::vector<std::shared_ptr<Buffer>> buffers;
  for (const auto& [handle, buffer] : device.buffers.all()) {
    if (buffer->address != 0 && buffer->copyable && buffer->has_memory()) buffers.push_back(buffer);
  }
  std::ranges::sort(buffers, {}, [](const auto& buffer) { return std::pair(buffer->size, buffer->address); });

  uint64_t room = Budget::bytes_for_one_dispatch() / kShareOfOtherBuffers;
  for (const std::shared_ptr<Buffer>& buffer : buffers) {
    if (!points_into(constants, *buffer)) {
      if (buffer->size > room || buffer->sparse || buffer->memory.lock()->imported) continue;
      room -= buffer->size;
    }
    const SavedResource saved{.kind = SavedResource::Kind::address,
                              .name = buffer->name,
                              .address = buffer->address,
                              .size = buffer->size};
    reachable.sources.push_back({.saved = saved, .buffer = buffer, .optional = true});
  }
}

}  // namespace

uint64_t shape_of(const CommandBuffer::Contents& contents, const Grid& grid) {
  uint64_t hash = hash_word(hash_word(hash_word(0, grid.count[0]), grid.count[1]), grid.count[2]);
  for (const ShaderFacts::Binding& place : contents.pipeline->identity->facts.bindings) {
    const auto bound = contents.sets.find(place.set);
    if (bound == contents.sets.end() || !bound->second.set) continue;
    const auto binding = bound->second.set->bindings.find(place.binding);
    if (binding == bound->second.set->bindings.end() || binding->second.elements.empty()) continue;
    const Descriptor& first = binding->second.elements.begin()->second;
    if (const auto buffer = first.buffer.lock())
      hash = hash_word(hash, std::min(first.range, buffer->size - first.offset));
    const auto view = first.view.lock();
    if (const auto image = view ? view->image.lock() : nullptr) {
      const VkExtent3D& extent = image->info.extent;
      hash = hash_word(hash_word(hash_word(hash, extent.width), extent.height), extent.depth);
    }
  }
  return hash;
}

Reachable reachable_from(Device& device, const CommandBuffer::Contents& contents) {
  Reachable reachable;
  const ShaderFacts& facts = contents.pipeline->identity->facts;
  for (const ShaderFacts::Binding& place : facts.bindings) add_binding(reachable, contents, place);
  if (facts.uses_addresses) add_addressed_buffers(reachable, device, contents);
  return reachable;
}

}  // namespace opgate::capture
