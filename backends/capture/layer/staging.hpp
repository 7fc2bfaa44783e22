#pragma once

#include <memory>

#include "backends/capture/layer/device.hpp"

namespace opgate::capture {

/// A buffer in host memory that stays mapped. Small snapshots share one, since allocations are slow and
/// limited.
struct StagingChunk {
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  char* bytes = nullptr;
  VkDeviceSize size = 0;
  VkDeviceSize used = 0;
  Lifetime lifetime;
};

/// A multiple of every texel's size.
constexpr VkDeviceSize kStagingAlignment = 16;

constexpr VkDeviceSize staging_size(VkDeviceSize size) {
  return (size + kStagingAlignment - 1) / kStagingAlignment * kStagingAlignment;
}

struct Staging {
  std::shared_ptr<StagingChunk> chunk;
  VkDeviceSize offset = 0;

  char* bytes() const { return chunk->bytes + offset; }
};

/// It needs the device's mutex. Throws Skipped if there is no memory.
Staging allocate_staging(Device& device, VkDeviceSize size);

}  // namespace opgate::capture
