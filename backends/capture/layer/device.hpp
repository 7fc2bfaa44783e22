#pragma once

#include <vulkan/vulkan_core.h>

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "backends/capture/layer/newer.hpp"
#include "backends/capture/layer/objects.hpp"
#include "backends/capture/layer/recording.hpp"

namespace opgate::capture {

// The next layer's functions that this one calls. Each is also looked up with the suffixes KHR and EXT.
// clang-format off
#define OPGATE_DEVICE_FUNCTIONS(X)                                                                                \
  X(GetDeviceProcAddr) X(DestroyDevice) X(SetDebugUtilsObjectNameEXT) X(DebugMarkerSetObjectNameEXT)              \
  X(AllocateMemory) X(FreeMemory) X(MapMemory) X(CreateSampler)                                                   \
  X(CreateBuffer) X(DestroyBuffer) X(BindBufferMemory) X(BindBufferMemory2) X(GetBufferDeviceAddress)             \
  X(GetBufferMemoryRequirements) X(GetDeviceBufferMemoryRequirements) X(CreateBufferView) X(DestroyBufferView)    \
  X(CreateImage) X(DestroyImage) X(BindImageMemory) X(BindImageMemory2) X(GetDeviceImageMemoryRequirements)       \
  X(CreateImageView) X(DestroyImageView)                                                                          \
  X(CreateDescriptorSetLayout) X(DestroyDescriptorSetLayout) X(AllocateDescriptorSets) X(FreeDescriptorSets)      \
  X(ResetDescriptorPool) X(DestroyDescriptorPool) X(UpdateDescriptorSets) X(CreateDescriptorUpdateTemplate)       \
  X(DestroyDescriptorUpdateTemplate) X(UpdateDescriptorSetWithTemplate)                                           \
  X(CreateShaderModule) X(DestroyShaderModule) X(CreatePipelineLayout) X(DestroyPipelineLayout)                   \
  X(CreateComputePipelines) X(DestroyPipeline)                                                                    \
  X(CreateCommandPool) X(ResetCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers) X(FreeCommandBuffers)  \
  X(BeginCommandBuffer) X(ResetCommandBuffer) X(CmdExecuteCommands)                                               \
  X(CmdBindPipeline) X(CmdBindDescriptorSets) X(CmdPushConstants) X(CmdPushDescriptorSetKHR)                      \
  X(CmdPushDescriptorSetWithTemplateKHR) X(CmdBeginConditionalRenderingEXT) X(CmdEndConditionalRenderingEXT)      \
  X(CmdDispatch) X(CmdDispatchBase) X(CmdDispatchIndirect)                                                        \
  X(CmdPipelineBarrier) X(CmdCopyBuffer) X(CmdCopyImageToBuffer) X(CmdFillBuffer)                                 \
  X(QueueSubmit) X(QueueSubmit2) X(QueueWaitIdle) X(DeviceWaitIdle) X(CreateFence) X(DestroyFence)                \
  X(WaitForFences) X(GetFenceStatus) X(WaitSemaphores) X(GetSemaphoreCounterValue)

#define OPGATE_NEWER_FUNCTIONS(X)                                                                                 \
  X(CmdBindDescriptorSets2, newer::Command<newer::BindDescriptorSetsInfo>)                                        \
  X(CmdPushConstants2, newer::Command<newer::PushConstantsInfo>)                                                  \
  X(CmdPushDescriptorSet2, newer::Command<newer::PushDescriptorSetInfo>)                                          \
  X(CmdPushDescriptorSetWithTemplate2, newer::Command<newer::PushWithTemplateInfo>)                               \
  X(CmdBindShadersEXT, newer::BindShaders)                                                                        \
  X(CmdExecuteGeneratedCommandsEXT, newer::ExecuteGenerated)                                                      \
  X(CmdExecuteGeneratedCommandsNV, newer::ExecuteGenerated)

// NOLINTBEGIN(readability-identifier-naming): Vulkan's names.
struct NextFunctions {
#define OPGATE_MEMBER(name) PFN_vk##name name = nullptr;
#define OPGATE_NEWER_MEMBER(name, type) type name = nullptr;
  OPGATE_DEVICE_FUNCTIONS(OPGATE_MEMBER)
  OPGATE_NEWER_FUNCTIONS(OPGATE_NEWER_MEMBER)
#undef OPGATE_MEMBER
#undef OPGATE_NEWER_MEMBER
};
// NOLINTEND(readability-identifier-naming)
// clang-format on

struct StagingChunk;

/// The layer's record of a VkDevice.
struct Device : std::enable_shared_from_this<Device> {
  // These do not change once the device is made.
  VkDevice handle = VK_NULL_HANDLE;
  NextFunctions vk;
  VkPhysicalDevice physical = VK_NULL_HANDLE;
  PFN_vkGetPhysicalDeviceImageFormatProperties image_format_properties = nullptr;
  VkPhysicalDeviceMemoryProperties memory_properties{};
  std::string name;
  uint32_t subgroup_size = 0;
  Robustness robustness;
  bool is_group = false;
  int64_t process = 0;

  /// Guards all that follows. It is never held while the program's own call waits or compiles.
  std::mutex mutex;
  Records<VkDeviceMemory, Allocation> allocations;
  Records<VkBuffer, Buffer> buffers;
  Records<VkImage, Image> images;
  Records<VkBufferView, BufferView> buffer_views;
  Records<VkImageView, ImageView> image_views;
  Records<VkDescriptorSetLayout, SetLayout> set_layouts;
  Records<VkDescriptorSet, DescriptorSet> sets;
  std::unordered_map<VkDescriptorPool, std::unordered_set<VkDescriptorSet>> sets_of_pool;
  Records<VkDescriptorUpdateTemplate, UpdateTemplate> templates;
  Records<VkShaderModule, ShaderModule> modules;
  Records<VkPipelineLayout, PipelineLayout> pipeline_layouts;
  Records<VkPipeline, Pipeline> pipelines;
  Records<VkCommandPool, CommandPool> command_pools;
  Records<VkCommandBuffer, CommandBuffer> command_buffers;
  bool other_samplers = false;

  std::shared_ptr<StagingChunk> staging;           ///< The one that new snapshots are taken from.
  std::vector<std::shared_ptr<Snapshot>> pending;  ///< Submitted, and not saved yet.
  bool polling = false;                            ///< A thread is waiting to save them.
  bool closed = false;                             ///< The device or the process is ending.
  Tally tally;
};

using Lock = std::scoped_lock<std::mutex>;

/// The device of a VkDevice, a VkQueue or a VkCommandBuffer.
Device& device_of(const void* dispatchable);

/// A function of this layer, under its name without a KHR or EXT suffix.
struct Hook {
  const char* name;
  PFN_vkVoidFunction function;
};

/// The member says which function it replaces, and makes the compiler check its type.
template <class Function>
Hook hook(const char* name, Function NextFunctions::* /*member*/, std::type_identity_t<Function> function) {
  return {name, reinterpret_cast<PFN_vkVoidFunction>(function)};
}
#define OPGATE_HOOK(name, ...) hook("vk" #name, &NextFunctions::name, __VA_ARGS__)

std::vector<Hook> resource_hooks();
std::vector<Hook> descriptor_hooks();
std::vector<Hook> pipeline_hooks();
std::vector<Hook> command_hooks();
std::vector<Hook> queue_hooks();

/// The hook for a vkDestroy function whose object needs only to be forgotten.
template <auto Next, auto Table, class Handle>
void forget(VkDevice handle, Handle object, const VkAllocationCallbacks* allocator) {
  Device& device = device_of(handle);
  {
    const Lock lock(device.mutex);
    (device.*Table).remove(object);
  }
  (device.vk.*Next)(handle, object, allocator);
}

/// The structure of this type in a pNext chain, or null.
template <class Structure>
const Structure* find_in_chain(const void* chain, uint32_t type) {
  for (const auto* link = static_cast<const VkBaseInStructure*>(chain); link != nullptr; link = link->pNext) {
    if (static_cast<uint32_t>(link->sType) == type) return reinterpret_cast<const Structure*>(link);
  }
  return nullptr;
}

// These need the device's mutex.
void write_descriptors(Device& device, DescriptorSet& set, const VkWriteDescriptorSet& write);
void write_descriptors(Device& device, DescriptorSet& set, const UpdateTemplate& update, const void* data);
/// Saves each submitted snapshot whose copies the device has made.
void save_finished(Device& device);
/// Saves what is left, and stops the polling thread.
void close_device(Device& device);

}  // namespace opgate::capture
