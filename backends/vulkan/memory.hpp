#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <memory>

#include "backends/vulkan/gpu.hpp"

namespace opgate::vulkan {

/// Every piece of memory starts at a multiple of this, which suits any kind of buffer binding.
constexpr size_t kAlignment = 256;

constexpr size_t align_up(size_t bytes, size_t multiple = kAlignment) {
  return (bytes + multiple - 1) / multiple * multiple;
}

/// One VkDeviceMemory, with a buffer that covers all of it, unless the memory can hold only images.
struct Arena {
  vk::raii::DeviceMemory memory{nullptr};
  vk::raii::Buffer buffer{nullptr};
  size_t size = 0;
  uint32_t type = 0;
  vk::DeviceAddress address = 0;         ///< Of the buffer; zero if the device has no buffer addresses.
  std::byte* mapped = nullptr;           ///< Null if it is not mapped.
  std::map<size_t, size_t> free_ranges;  ///< Offset to size.
  size_t pieces_in_use = 0;
};

/// A piece of an arena. It is freed when its last owner is destroyed.
struct Allocation {
  Arena* arena = nullptr;
  size_t offset = 0;
  size_t size = 0;

  vk::Buffer buffer() const { return *arena->buffer; }
  std::byte* mapped() const { return arena->mapped == nullptr ? nullptr : arena->mapped + offset; }
};
using Memory = std::shared_ptr<const Allocation>;

enum class MemoryUse : uint8_t {
  tensors,     ///< Local to the device, for buffers; mapped only if the host reads it quickly.
  images,      ///< Local to the device, for images and, if any such memory allows it, for buffers too.
  parameters,  ///< Written by the host and read by shaders.
  staging,     ///< Read and written by the host.
};

/// Hands out pieces of a few large arenas, and keeps some empty ones, because a driver takes longer to
/// allocate than a small case takes to run. It must outlive what it hands out.
class Heap {
 public:
  Heap(Gpu& gpu, const vk::raii::Device& device, MemoryUse use);
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  /// Throws Error when the device is out of memory. The counters see it only if it is `counted`.
  Memory allocate(size_t bytes, size_t alignment = kAlignment, bool counted = false);

  bool holds_buffers() const { return holds_buffers_; }
  bool holds_images() const { return holds_images_; }

 private:
  vk::raii::Buffer create_buffer(size_t bytes) const;
  Arena& add_arena(size_t bytes);
  void release(const Allocation& allocation);
  /// Frees empty arenas until at most `keep` bytes of them are left.
  void trim(size_t keep);

  Gpu& gpu_;
  const vk::raii::Device& device_;
  size_t arena_bytes_ = 0;
  uint32_t type_ = 0;
  bool mapped_ = false;
  bool addressed_ = false;
  bool holds_buffers_ = false;
  bool holds_images_ = false;
  size_t limit_ = 0;
  size_t reserved_ = 0;
  std::list<Arena> arenas_;
};

}  // namespace opgate::vulkan
