#include "backends/capture/layer/staging.hpp"

namespace opgate::capture {
namespace {

constexpr VkDeviceSize kChunkBytes = VkDeviceSize{4} << 20;

/// Vulkan promises a coherent type. One that is cached too is far quicker to read.
uint32_t staging_memory_type(const Device& device, uint32_t allowed) {
  constexpr VkMemoryPropertyFlags kCoherent =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  for (const VkMemoryPropertyFlags wanted : {kCoherent | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, kCoherent}) {
    for (uint32_t type = 0; type < device.memory_properties.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) != 0 &&
          (device.memory_properties.memoryTypes[type].propertyFlags & wanted) == wanted)
        return type;
    }
  }
  throw Skipped{Skip::no_memory};
}

std::shared_ptr<StagingChunk> make_chunk(const Device& device, VkDeviceSize size) {
  const auto require = [](VkResult result) {
    if (result != VK_SUCCESS) throw Skipped{Skip::no_memory};
  };
  auto chunk = std::make_shared<StagingChunk>();
  chunk->size = size;
  chunk->lifetime.destroy = [&device, &made = *chunk] {
    device.vk.DestroyBuffer(device.handle, made.buffer, nullptr);
    device.vk.FreeMemory(device.handle, made.memory, nullptr);
  };
  // After a failure, what a call has written to its output is undefined.
  VkBuffer buffer = VK_NULL_HANDLE;
  const VkBufferCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size, .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  require(device.vk.CreateBuffer(device.handle, &info, nullptr, &buffer));
  chunk->buffer = buffer;

  VkMemoryRequirements needs{};
  device.vk.GetBufferMemoryRequirements(device.handle, buffer, &needs);
  VkDeviceMemory memory = VK_NULL_HANDLE;
  const VkMemoryAllocateInfo allocation{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                        staging_memory_type(device, needs.memoryTypeBits)};
  require(device.vk.AllocateMemory(device.handle, &allocation, nullptr, &memory));
  chunk->memory = memory;

  void* mapped = nullptr;
  require(device.vk.BindBufferMemory(device.handle, buffer, memory, 0));
  require(device.vk.MapMemory(device.handle, memory, 0, VK_WHOLE_SIZE, 0, &mapped));
  chunk->bytes = static_cast<char*>(mapped);
  return chunk;
}

}  // namespace

Staging allocate_staging(Device& device, VkDeviceSize size) {
  size = staging_size(size);
  if (size > kChunkBytes / 2) return {make_chunk(device, size)};
  if (!device.staging || device.staging->size - device.staging->used < size)
    device.staging = make_chunk(device, kChunkBytes);
  device.staging->used += size;
  return {device.staging, device.staging->used - size};
}

}  // namespace opgate::capture
