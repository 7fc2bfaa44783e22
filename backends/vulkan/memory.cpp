#include "backends/vulkan/memory.hpp"

#include <algorithm>

#include "support/error.hpp"

namespace opgate::vulkan {
namespace {

using Property = vk::MemoryPropertyFlagBits;

constexpr size_t kMebibyte = size_t{1} << 20;
constexpr size_t kIdleBytesKept = 256 * kMebibyte;

/// The memory types that allow images. Vulkan gives the same ones for every colour image with optimal tiling,
/// and does not promise that any of them is visible to the host or allows buffers.
uint32_t image_memory_types(const vk::raii::Device& device) {
  const vk::raii::Image image(device, vk::ImageCreateInfo{.imageType = vk::ImageType::e2D,
                                                          .format = image_format(DType::f32),
                                                          .extent = {1, 1, 1},
                                                          .mipLevels = 1,
                                                          .arrayLayers = 1,
                                                          .usage = vk::ImageUsageFlagBits::eStorage});
  return image.getMemoryRequirements().memoryTypeBits;
}

/// A memory type must be among `types`, and have the properties.
struct MemoryChoice {
  uint32_t types = 0;
  vk::MemoryPropertyFlags properties;
};

/// The memory that suits a use, best first. `buffers` and `images` are the types that allow each.
std::vector<MemoryChoice> preferences(MemoryUse use, bool unified, uint32_t buffers, uint32_t images) {
  const vk::MemoryPropertyFlags host = Property::eHostVisible | Property::eHostCoherent;
  const vk::MemoryPropertyFlags local = Property::eDeviceLocal;
  if (use == MemoryUse::parameters) return {{buffers, host | local}, {buffers, host}};
  if (use == MemoryUse::staging) return {{buffers, host | Property::eHostCached}, {buffers, host}};
  if (use == MemoryUse::images) return {{buffers & images, local}, {images, local}};
  return {{unified ? buffers : 0, host | Property::eHostCached | local}, {buffers, local}};
}

/// Takes a range from the arena's first gap that holds it.
std::optional<size_t> take_range(Arena& arena, size_t bytes, size_t alignment) {
  for (const auto& gap : arena.free_ranges) {
    const auto [start, size] = gap;  // A copy, since the gap is erased.
    const size_t offset = align_up(start, alignment);
    if (offset + bytes > start + size) continue;
    arena.free_ranges.erase(start);
    if (offset > start) arena.free_ranges[start] = offset - start;
    if (offset + bytes < start + size) arena.free_ranges[offset + bytes] = start + size - offset - bytes;
    return offset;
  }
  return std::nullopt;
}

void free_range(Arena& arena, size_t offset, size_t bytes) {
  if (const auto next = arena.free_ranges.extract(offset + bytes)) bytes += next.mapped();
  const auto after = arena.free_ranges.lower_bound(offset);
  if (after != arena.free_ranges.begin() && std::prev(after)->first + std::prev(after)->second == offset) {
    std::prev(after)->second += bytes;
  } else {
    arena.free_ranges[offset] = bytes;
  }
}

}  // namespace

Heap::Heap(Gpu& gpu, const vk::raii::Device& device, MemoryUse use) : gpu_(gpu), device_(device) {
  const bool for_tensors = use == MemoryUse::tensors || use == MemoryUse::images;
  arena_bytes_ = for_tensors ? 32 * kMebibyte : kMebibyte;
  addressed_ = for_tensors && gpu.adapter.abilities.features.contains("bufferDeviceAddress");
  const vk::PhysicalDeviceMemoryProperties memory = gpu.adapter.handle.getMemoryProperties();
  const uint32_t buffers = create_buffer(kAlignment).getMemoryRequirements().memoryTypeBits;
  const uint32_t images = for_tensors ? image_memory_types(device) : 0;
  const bool unified = !gpu.options.staging && gpu.adapter.info.kind != "discrete";
  for (const auto& [types, wanted] : preferences(use, unified, buffers, images)) {
    // Among similar types, drivers list the one with the fewest properties first.
    for (type_ = 0; type_ < memory.memoryTypeCount; ++type_) {
      if ((types >> type_ & 1) == 0 || (memory.memoryTypes[type_].propertyFlags & wanted) != wanted) continue;
      mapped_ = bool(wanted & Property::eHostVisible);
      holds_buffers_ = (buffers >> type_ & 1) != 0;
      holds_images_ = (images >> type_ & 1) != 0;
      addressed_ &= holds_buffers_;
      limit_ = memory.memoryHeaps[memory.memoryTypes[type_].heapIndex].size;
      if (for_tensors && gpu.options.memory_limit != 0) limit_ = std::min(limit_, gpu.options.memory_limit);
      return;
    }
  }
  fail("the device lacks a type of memory that Vulkan requires");
}

vk::raii::Buffer Heap::create_buffer(size_t bytes) const {
  using Usage = vk::BufferUsageFlagBits;
  vk::BufferUsageFlags usage = Usage::eStorageBuffer | Usage::eUniformBuffer | Usage::eIndirectBuffer |
                               Usage::eTransferSrc | Usage::eTransferDst;
  if (addressed_) usage |= Usage::eShaderDeviceAddress;
  return {device_, vk::BufferCreateInfo{.size = bytes, .usage = usage}};
}

Memory Heap::allocate(size_t bytes, size_t alignment, bool counted) {
  Allocation piece{.size = align_up(std::max<size_t>(bytes, 1))};
  for (auto arena = arenas_.begin(); piece.arena == nullptr; ++arena) {
    Arena& candidate = arena == arenas_.end() ? add_arena(piece.size) : *arena;
    if (const auto offset = take_range(candidate, piece.size, std::max(alignment, kAlignment))) {
      piece.arena = &candidate;
      piece.offset = *offset;
    }
  }
  ++piece.arena->pieces_in_use;
  const auto count = [this, counted](int64_t sign, size_t size) {
    if (!counted) return;
    gpu_.counters.allocations += sign > 0 ? 1 : 0;
    gpu_.counters.live_allocations += sign;
    gpu_.counters.live_bytes += sign * static_cast<int64_t>(size);
  };
  count(1, piece.size);
  return {new Allocation(piece), [this, count](const Allocation* allocation) {
            count(-1, allocation->size);
            release(*allocation);
            delete allocation;
          }};
}

Arena& Heap::add_arena(size_t bytes) {
  if (bytes > gpu_.adapter.max_allocation) {
    throw Unsupported(fmt::format("an allocation of {} bytes exceeds maxMemoryAllocationSize, {}", bytes,
                                  gpu_.adapter.max_allocation));
  }
  trim(0);
  if (reserved_ + bytes > limit_) {
    fail("out of device memory: {} more bytes are needed, and {} of {} are in use", bytes, reserved_, limit_);
  }
  Arena arena{.size = std::clamp(arena_bytes_, bytes, limit_ - reserved_), .type = type_};
  if (holds_buffers_) arena.buffer = create_buffer(arena.size);
  const vk::MemoryAllocateFlagsInfo addressed{.flags = vk::MemoryAllocateFlagBits::eDeviceAddress};
  arena.memory = device_.allocateMemory(
      {.pNext = addressed_ ? &addressed : nullptr,
       .allocationSize = holds_buffers_ ? arena.buffer.getMemoryRequirements().size : arena.size,
       .memoryTypeIndex = type_});
  if (holds_buffers_) arena.buffer.bindMemory(*arena.memory, 0);
  if (addressed_) arena.address = device_.getBufferAddress({.buffer = *arena.buffer});
  if (mapped_) arena.mapped = static_cast<std::byte*>(arena.memory.mapMemory(0, VK_WHOLE_SIZE));
  arena.free_ranges[0] = arena.size;
  reserved_ += arena.size;
  ++gpu_.counters.driver_allocations;
  gpu_.counters.live_driver_bytes += static_cast<int64_t>(arena.size);
  // Smallest first, so that a small piece does not keep a large arena alive.
  const auto place =
      std::ranges::find_if(arenas_, [&](const Arena& other) { return other.size > arena.size; });
  return *arenas_.insert(place, std::move(arena));
}

void Heap::release(const Allocation& allocation) {
  free_range(*allocation.arena, allocation.offset, allocation.size);
  if (--allocation.arena->pieces_in_use == 0) trim(kIdleBytesKept);
}

void Heap::trim(size_t keep) {
  size_t idle = 0;
  arenas_.remove_if([&](const Arena& arena) {
    if (arena.pieces_in_use != 0) return false;
    idle += arena.size;
    if (idle <= keep) return false;
    reserved_ -= arena.size;
    gpu_.counters.live_driver_bytes -= static_cast<int64_t>(arena.size);
    return true;
  });
}

}  // namespace opgate::vulkan
