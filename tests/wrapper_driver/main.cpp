// A Vulkan driver that passes every call to lavapipe, but describes another conformant device. Under the
// validation layer, a program is then held to that device's rules. OPGATE_WRAPPER lists the differences,
// separated by commas:
//
//   vulkan1.0, vulkan1.1      reports that version
//   min_limits                reports the smallest limits that Vulkan allows for compute shaders
//   unmapped_images           allows images only in memory that the host can't map
//   separate_images           the same, and that memory allows no buffers
//   no_buffer_float_atomics   has float atomics only on shared memory
//   no_shared_float_atomics   has them only on buffers
//   no_nonfinite              lacks SignedZeroInfNanPreserve
//   no:EXTENSION              hides a device extension
//   portability               offers VK_KHR_portability_subset, and fails unless it is enabled
//   needs_maintenance8        fails unless that feature is enabled
//
// The device is always an integrated GPU named "wrapped".

#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#ifndef OPGATE_LAVAPIPE
#define OPGATE_LAVAPIPE "libvulkan_lvp.so"
#endif

namespace {

constexpr const char* kPortability = "VK_KHR_portability_subset";

bool wanted(const std::string& option) {
  const char* options = std::getenv("OPGATE_WRAPPER");
  return options != nullptr &&
         ("," + std::string(options) + ",").find("," + option + ",") != std::string::npos;
}

template <class Function>
Function lavapipe(const char* symbol) {
  static void* const library = dlopen(OPGATE_LAVAPIPE, RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<Function>(dlsym(library, symbol));
}

/// Lavapipe's version of each function that is replaced, keyed by the replacement.
std::map<PFN_vkVoidFunction, PFN_vkVoidFunction> originals;

template <class Function>
Function original(Function replacement) {
  return reinterpret_cast<Function>(originals.at(reinterpret_cast<PFN_vkVoidFunction>(replacement)));
}

/// The struct of this type in a pNext chain, or null.
template <class Struct>
Struct* find_in(const void* chain, VkStructureType type) {
  auto* link = static_cast<VkBaseOutStructure*>(const_cast<void*>(chain));
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<Struct*>(link);
}

void lower_limits(VkPhysicalDeviceLimits& limits) {
  limits.maxComputeWorkGroupInvocations = limits.maxComputeWorkGroupSize[0] =
      limits.maxComputeWorkGroupSize[1] = 128;
  limits.maxComputeWorkGroupSize[2] = 64;
  std::ranges::fill(limits.maxComputeWorkGroupCount, 65535);
  limits.maxComputeSharedMemorySize = limits.maxUniformBufferRange = 16384;
  limits.maxPushConstantsSize = 128;
  limits.maxStorageBufferRange = 1U << 27;
  limits.maxImageDimension2D = 4096;
  limits.maxImageDimension3D = 256;
  limits.maxPerStageDescriptorStorageBuffers = limits.maxPerStageDescriptorStorageImages = 4;
  limits.maxPerStageDescriptorUniformBuffers = 12;
  limits.minStorageBufferOffsetAlignment = limits.minUniformBufferOffsetAlignment = 256;
  limits.bufferImageGranularity = 131072;
}

void edit_properties(VkPhysicalDeviceProperties& properties) {
  properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  std::strcpy(properties.deviceName, "wrapped");
  if (wanted("vulkan1.0")) properties.apiVersion = VK_API_VERSION_1_0;
  if (wanted("vulkan1.1")) properties.apiVersion = VK_API_VERSION_1_1;
  if (wanted("min_limits")) lower_limits(properties.limits);
}

void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  original(get_properties)(device, properties);
  edit_properties(*properties);
}

void get_properties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* properties) {
  original(get_properties2)(device, properties);
  edit_properties(properties->properties);
  const auto withdraw = [](auto* controls) {
    if (controls == nullptr || !wanted("no_nonfinite")) return;
    controls->shaderSignedZeroInfNanPreserveFloat16 = VK_FALSE;
    controls->shaderSignedZeroInfNanPreserveFloat32 = VK_FALSE;
    controls->shaderSignedZeroInfNanPreserveFloat64 = VK_FALSE;
  };
  withdraw(find_in<VkPhysicalDeviceFloatControlsProperties>(
      properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES));
  withdraw(find_in<VkPhysicalDeviceVulkan12Properties>(
      properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES));
}

void get_features2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* features) {
  original(get_features2)(device, features);
  auto* atomics = find_in<VkPhysicalDeviceShaderAtomicFloatFeaturesEXT>(
      features, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT);
  if (atomics == nullptr) return;
  if (wanted("no_buffer_float_atomics")) atomics->shaderBufferFloat32AtomicAdd = VK_FALSE;
  if (wanted("no_shared_float_atomics")) atomics->shaderSharedFloat32AtomicAdd = VK_FALSE;
}

VkResult list_extensions(VkPhysicalDevice device, const char* layer, uint32_t* count,
                         VkExtensionProperties* out) {
  uint32_t total = 0;
  original(list_extensions)(device, layer, &total, nullptr);
  std::vector<VkExtensionProperties> all(total);
  original(list_extensions)(device, layer, &total, all.data());
  std::erase_if(
      all, [](const VkExtensionProperties& each) { return wanted(std::string("no:") + each.extensionName); });
  if (wanted("portability")) std::strcpy(all.emplace_back().extensionName, kPortability);
  *count = out == nullptr ? all.size() : std::min<size_t>(*count, all.size());
  if (out != nullptr) std::copy_n(all.begin(), *count, out);
  return *count < all.size() ? VK_INCOMPLETE : VK_SUCCESS;
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkDevice* device) {
  std::vector<const char*> names(info->ppEnabledExtensionNames,
                                 info->ppEnabledExtensionNames + info->enabledExtensionCount);
  const bool portable = std::erase_if(names, [](std::string_view name) { return name == kPortability; }) != 0;
  if (wanted("portability") && !portable) return VK_ERROR_EXTENSION_NOT_PRESENT;
#ifdef VK_KHR_maintenance8
  const auto* maintenance = find_in<VkPhysicalDeviceMaintenance8FeaturesKHR>(
      info, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_8_FEATURES_KHR);
  if (wanted("needs_maintenance8") && (maintenance == nullptr || maintenance->maintenance8 == VK_FALSE))
    return VK_ERROR_FEATURE_NOT_PRESENT;
#endif
  VkDeviceCreateInfo edited = *info;
  edited.enabledExtensionCount = names.size();
  edited.ppEnabledExtensionNames = names.data();
  return original(create_device)(physical, &edited, allocator, device);
}

// Lavapipe has one memory type, which allows everything. Here that is type 1, and type 0 can't be mapped.

void edit_memory(VkPhysicalDeviceMemoryProperties& memory) {
  memory.memoryTypes[1] = memory.memoryTypes[0];
  memory.memoryTypes[0].propertyFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  memory.memoryTypeCount = 2;
}

void get_memory(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties* memory) {
  original(get_memory)(device, memory);
  edit_memory(*memory);
}

void get_memory2(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties2* memory) {
  original(get_memory2)(device, memory);
  edit_memory(memory->memoryProperties);
}

void get_buffer_needs(VkDevice device, VkBuffer buffer, VkMemoryRequirements* needs) {
  original(get_buffer_needs)(device, buffer, needs);
  needs->memoryTypeBits = wanted("separate_images") ? 0b10 : 0b11;
}

void get_image_needs(VkDevice device, VkImage image, VkMemoryRequirements* needs) {
  original(get_image_needs)(device, image, needs);
  needs->memoryTypeBits = wanted("separate_images") || wanted("unmapped_images") ? 0b01 : 0b11;
}

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* allocator,
                  VkDeviceMemory* memory) {
  VkMemoryAllocateInfo edited = *info;
  edited.memoryTypeIndex = 0;
  return original(allocate)(device, &edited, allocator, memory);
}

PFN_vkVoidFunction get_device_function(VkDevice device, const char* name);

/// The function that the caller gets in place of lavapipe's.
PFN_vkVoidFunction replace(const char* name, PFN_vkVoidFunction function) {
  const auto entry = [](const char* key, auto* replacement) {
    return std::pair<const std::string, PFN_vkVoidFunction>(
        key, reinterpret_cast<PFN_vkVoidFunction>(replacement));
  };
  static const std::map replacements{entry("vkGetPhysicalDeviceProperties", get_properties),
                                     entry("vkGetPhysicalDeviceProperties2", get_properties2),
                                     entry("vkGetPhysicalDeviceFeatures2", get_features2),
                                     entry("vkEnumerateDeviceExtensionProperties", list_extensions),
                                     entry("vkCreateDevice", create_device),
                                     entry("vkGetPhysicalDeviceMemoryProperties", get_memory),
                                     entry("vkGetPhysicalDeviceMemoryProperties2", get_memory2),
                                     entry("vkGetBufferMemoryRequirements", get_buffer_needs),
                                     entry("vkGetImageMemoryRequirements", get_image_needs),
                                     entry("vkAllocateMemory", allocate),
                                     entry("vkGetDeviceProcAddr", get_device_function)};
  std::string core_name = name;
  if (core_name.ends_with("KHR")) core_name.resize(core_name.size() - 3);
  const auto found = replacements.find(core_name);
  if (function == nullptr || found == replacements.end()) return function;
  originals[found->second] = function;
  return found->second;
}

PFN_vkVoidFunction get_device_function(VkDevice device, const char* name) {
  return replace(name, original(get_device_function)(device, name));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the loader looks for these names.
extern "C" VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
  *version = std::min(*version, 5U);
  return lavapipe<VkResult (*)(uint32_t*)>("vk_icdNegotiateLoaderICDInterfaceVersion")(version);
}

extern "C" PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char* name) {
  return replace(name, lavapipe<PFN_vkGetInstanceProcAddr>("vk_icdGetInstanceProcAddr")(instance, name));
}
// NOLINTEND(readability-identifier-naming)
