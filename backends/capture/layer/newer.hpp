// What the layer needs of Vulkan versions that are newer than the oldest headers that it is built
// with, 1.3.239. A program may use these whatever headers the layer had.
#pragma once

#include <vulkan/vulkan_core.h>

#include <cstdint>

namespace opgate::capture::newer {

constexpr uint32_t kPipelineFlags2Type = 1000470005;
constexpr uint32_t kBufferUsage2Type = 1000470006;
constexpr uint64_t kDescriptorHeapFlag = 0x1000000000;

/// VkPipelineCreateFlags2CreateInfo and VkBufferUsageFlags2CreateInfo.
struct Flags2 {
  uint32_t type;
  const void* next;
  uint64_t flags;
};

struct BindDescriptorSetsInfo {
  uint32_t type;
  const void* next;
  VkShaderStageFlags stages;
  VkPipelineLayout layout;
  uint32_t first_set;
  uint32_t set_count;
  const VkDescriptorSet* sets;
  uint32_t offset_count;
  const uint32_t* offsets;
};

struct PushConstantsInfo {
  uint32_t type;
  const void* next;
  VkPipelineLayout layout;
  VkShaderStageFlags stages;
  uint32_t offset;
  uint32_t size;
  const void* values;
};

struct PushDescriptorSetInfo {
  uint32_t type;
  const void* next;
  VkShaderStageFlags stages;
  VkPipelineLayout layout;
  uint32_t set;
  uint32_t write_count;
  const VkWriteDescriptorSet* writes;
};

struct PushWithTemplateInfo {
  uint32_t type;
  const void* next;
  VkDescriptorUpdateTemplate update_template;
  VkPipelineLayout layout;
  uint32_t set;
  const void* data;
};

template <class Info>
using Command = void(VKAPI_PTR*)(VkCommandBuffer, const Info*);
using BindShaders = void(VKAPI_PTR*)(VkCommandBuffer, uint32_t, const VkShaderStageFlagBits*, const void*);
using ExecuteGenerated = void(VKAPI_PTR*)(VkCommandBuffer, VkBool32, const void*);

}  // namespace opgate::capture::newer
