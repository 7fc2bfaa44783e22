#include "tests/programs/host/gpu.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

namespace opgate::testing::host {

void require(VkResult result) {
  if (result == VK_SUCCESS) return;
  std::fprintf(stderr, "a Vulkan call failed with %d\n", result);
  const bool lacking = result == VK_ERROR_EXTENSION_NOT_PRESENT || result == VK_ERROR_FEATURE_NOT_PRESENT;
  std::_Exit(lacking ? kExitUnsupported : EXIT_FAILURE);
}

Gpu::Gpu(const Needs& needs) {
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .apiVersion = VK_API_VERSION_1_3};
  setenv("VK_ADD_DRIVER_FILES", OPGATE_TOOLS_PREFIX "/share/vulkan/icd.d", 0);
  // A layer that a program enables is nearer to the driver than opgate's, so it sees opgate's commands too.
  const uint32_t validates = std::getenv("VALIDATE") != nullptr ? 1 : 0;
  const char* layer = "VK_LAYER_KHRONOS_validation";
  const std::array extensions{VK_EXT_DEBUG_UTILS_EXTENSION_NAME, VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
  const auto synchronization = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT validation{VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT, nullptr, 1,
                                           &synchronization};
  const VkInstanceCreateInfo instance_info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                           .pNext = validates != 0 ? &validation : nullptr,
                                           .pApplicationInfo = &application,
                                           .enabledLayerCount = validates,
                                           .ppEnabledLayerNames = &layer,
                                           .enabledExtensionCount = 1 + validates,
                                           .ppEnabledExtensionNames = extensions.data()};
  require(vkCreateInstance(&instance_info, nullptr, &instance));
  uint32_t count = 1;
  require(std::min(vkEnumeratePhysicalDevices(instance, &count, &physical), VK_SUCCESS));
  VkQueueFamilyProperties family{};
  vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, &family);

  queues.resize(std::min(family.queueCount, 2U));
  const std::vector<float> priorities(queues.size(), 1);
  const VkDeviceQueueCreateInfo queue_info{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueCount = static_cast<uint32_t>(queues.size()),
                                           .pQueuePriorities = priorities.data()};
  VkPhysicalDeviceVulkan13Features features13{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
                                              .pNext = needs.features,
                                              .inlineUniformBlock = VK_TRUE,
                                              .synchronization2 = VK_TRUE,
                                              .dynamicRendering = VK_TRUE};
  VkPhysicalDeviceVulkan12Features features12{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                              .pNext = &features13,
                                              .timelineSemaphore = VK_TRUE,
                                              .bufferDeviceAddress = VK_TRUE};
  VkPhysicalDeviceVulkan12Features offered12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceFeatures2 offered{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &offered12};
  vkGetPhysicalDeviceFeatures2(physical, &offered);
  features12.descriptorBindingStorageBufferUpdateAfterBind =
      offered12.descriptorBindingStorageBufferUpdateAfterBind;
  updates_after_bind = offered12.descriptorBindingStorageBufferUpdateAfterBind != 0;
  const VkPhysicalDeviceFeatures features{
      .robustBufferAccess = needs.robust ? VK_TRUE : VK_FALSE,
      .shaderStorageBufferArrayDynamicIndexing = offered.features.shaderStorageBufferArrayDynamicIndexing};
  const VkDeviceCreateInfo device_info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = &features12,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue_info,
      .enabledExtensionCount = static_cast<uint32_t>(needs.extensions.size()),
      .ppEnabledExtensionNames = needs.extensions.data(),
      .pEnabledFeatures = &features};
  require(vkCreateDevice(physical, &device_info, nullptr, &device));
  for (uint32_t i = 0; i < queues.size(); ++i) vkGetDeviceQueue(device, 0, i, &queues[i]);
}

Gpu::~Gpu() {
  for (; !at_end_.empty(); at_end_.pop_back()) at_end_.back()();
  vkDestroyDevice(device, nullptr);
  vkDestroyInstance(instance, nullptr);
}

void Gpu::at_end(std::function<void()> action) {
  const std::scoped_lock lock(mutex_);
  at_end_.push_back(std::move(action));
}

VkDeviceMemory Gpu::allocate(const VkMemoryRequirements& needs, bool for_host) const {
  const VkMemoryPropertyFlags wanted =
      for_host ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
               : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  VkPhysicalDeviceMemoryProperties all{};
  vkGetPhysicalDeviceMemoryProperties(physical, &all);
  uint32_t type = 0;
  while ((needs.memoryTypeBits >> type & 1) == 0 || (all.memoryTypes[type].propertyFlags & wanted) != wanted)
    ++type;
  const VkMemoryAllocateFlagsInfo flags{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, nullptr,
                                        VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size, type};
  VkDeviceMemory memory = VK_NULL_HANDLE;
  require(vkAllocateMemory(device, &info, nullptr, &memory));
  return memory;
}

Buffer Gpu::temporary_buffer(VkDeviceSize bytes, VkBufferUsageFlags usage, bool for_host) const {
  Buffer made;
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = bytes, .usage = usage};
  require(vkCreateBuffer(device, &info, nullptr, &made.handle));
  VkMemoryRequirements needs{};
  vkGetBufferMemoryRequirements(device, made.handle, &needs);
  made.memory = allocate(needs, for_host);
  require(vkBindBufferMemory(device, made.handle, made.memory, 0));
  if (!for_host) return made;
  void* mapped = nullptr;
  require(vkMapMemory(device, made.memory, 0, VK_WHOLE_SIZE, 0, &mapped));
  made.words = static_cast<uint32_t*>(mapped);
  std::fill_n(made.words, bytes / sizeof(uint32_t), 0);
  return made;
}

void Gpu::destroy(const Buffer& buffer) const {
  vkDestroyBuffer(device, buffer.handle, nullptr);
  vkFreeMemory(device, buffer.memory, nullptr);
}

Buffer Gpu::buffer(VkDeviceSize bytes, VkBufferUsageFlags usage, bool for_host) {
  const Buffer made = temporary_buffer(bytes, usage, for_host);
  at_end([=, this] { destroy(made); });
  return made;
}

VkDeviceAddress Gpu::address_of(const Buffer& buffer) const {
  const VkBufferDeviceAddressInfo info{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr, buffer.handle};
  return vkGetBufferDeviceAddress(device, &info);
}

void Gpu::name(VkObjectType type, const void* handle, const char* name) const {
  const auto set_name = reinterpret_cast<PFN_vkSetDebugUtilsObjectNameEXT>(
      vkGetInstanceProcAddr(instance, "vkSetDebugUtilsObjectNameEXT"));
  const VkDebugUtilsObjectNameInfoEXT info{VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT, nullptr, type,
                                           reinterpret_cast<uint64_t>(handle), name};
  require(set_name(device, &info));
}

VkCommandBuffer Gpu::begin(VkCommandBufferUsageFlags flags, VkCommandBufferLevel level) {
  const VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr,
                                     VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
  const VkCommandBufferAllocateInfo info{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                         make(vkCreateCommandPool, vkDestroyCommandPool, pool), level, 1};
  VkCommandBuffer commands = VK_NULL_HANDLE;
  require(vkAllocateCommandBuffers(device, &info, &commands));
  const VkCommandBufferInheritanceInfo inherited{VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
  const VkCommandBufferBeginInfo start{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr, flags,
                                       &inherited};
  require(vkBeginCommandBuffer(commands, &start));
  return commands;
}

void Gpu::run(const std::vector<VkCommandBuffer>& commands, size_t queue) {
  VkFence fence = VK_NULL_HANDLE;
  const VkFenceCreateInfo fence_info{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  require(vkCreateFence(device, &fence_info, nullptr, &fence));
  const VkSubmitInfo batch{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                           .commandBufferCount = static_cast<uint32_t>(commands.size()),
                           .pCommandBuffers = commands.data()};
  {
    const std::scoped_lock lock(mutex_);
    require(vkQueueSubmit(queues[queue % queues.size()], 1, &batch, fence));
  }
  require(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
  vkDestroyFence(device, fence, nullptr);
}

void full_barrier(VkCommandBuffer commands) {
  const VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
                               VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                       VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &memory, 0,
                       nullptr, 0, nullptr);
}

}  // namespace opgate::testing::host
