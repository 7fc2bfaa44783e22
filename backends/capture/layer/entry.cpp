// The layer's entry points: how it joins the loader's chains of instance and device functions.
#include <vulkan/vk_layer.h>

#include <cstdlib>
#include <shared_mutex>
#include <string_view>

#include "backends/capture/layer/device.hpp"
#include "support/os/guest.hpp"

namespace opgate::capture {
namespace {

/// A program for Vulkan 1.0 can't ask for the subgroup size, and neither may the layer.
constexpr uint32_t kUnknownSubgroupSize = 32;

struct Instance {
  VkInstance handle = VK_NULL_HANDLE;
  PFN_vkGetInstanceProcAddr next = nullptr;
  uint32_t api_version = VK_API_VERSION_1_0;
  // The loader's own end of the chain answers these questions only while the instance is being made.
  PFN_vkDestroyInstance destroy = nullptr;
  PFN_vkGetPhysicalDeviceProperties properties = nullptr;
  PFN_vkGetPhysicalDeviceProperties2 properties2 = nullptr;
  PFN_vkGetPhysicalDeviceMemoryProperties memory_properties = nullptr;
  PFN_vkGetPhysicalDeviceImageFormatProperties image_format_properties = nullptr;

  template <class Function>
  void load(Function& function, const char* name) const {
    function = reinterpret_cast<Function>(next(handle, name));
  }
};

struct Registry {
  std::shared_mutex mutex;
  std::unordered_map<const void*, Instance> instances;
  std::unordered_map<const void*, std::shared_ptr<Device>> devices;
};

/// Never destroyed, since a program may use Vulkan in its own static destructors.
Registry& registry() {
  static auto* const kRegistry = new Registry;
  return *kRegistry;
}

/// The loader stores the same pointer at the start of a dispatchable object and of all its children.
const void* key_of(const void* dispatchable) { return *static_cast<const void* const*>(dispatchable); }

Instance instance_of(const void* dispatchable) {
  const std::shared_lock lock(registry().mutex);
  return registry().instances.at(key_of(dispatchable));
}

template <class Info>
Info* loader_link(const void* chain, VkStructureType type) {
  const Info* info = find_in_chain<Info>(chain, type);
  while (info != nullptr && info->function != VK_LAYER_LINK_INFO)
    info = find_in_chain<Info>(info->pNext, type);
  return const_cast<Info*>(info);
}

std::string_view without_suffix(std::string_view name) {
  return name.ends_with("KHR") || name.ends_with("EXT") ? name.substr(0, name.size() - 3) : name;
}

void load_functions(Device& device, PFN_vkGetDeviceProcAddr next) {
  const auto load = [&](auto& function, std::string_view name) {
    for (const char* suffix : {"", "KHR", "EXT"}) {
      if (function != nullptr) return;
      const std::string full = std::string(without_suffix(name)) + suffix;
      function =
          reinterpret_cast<std::remove_reference_t<decltype(function)>>(next(device.handle, full.c_str()));
    }
  };
  device.vk.GetDeviceProcAddr = next;
#define OPGATE_LOAD(name, ...) load(device.vk.name, "vk" #name);
  OPGATE_DEVICE_FUNCTIONS(OPGATE_LOAD)
  OPGATE_NEWER_FUNCTIONS(OPGATE_LOAD)
#undef OPGATE_LOAD
}

Robustness enabled_robustness(const VkDeviceCreateInfo& info) {
  const auto* all =
      find_in_chain<VkPhysicalDeviceFeatures2>(info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2);
  const auto* second = find_in_chain<VkPhysicalDeviceRobustness2FeaturesEXT>(
      info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT);
  const auto* images = find_in_chain<VkPhysicalDeviceImageRobustnessFeatures>(
      info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_IMAGE_ROBUSTNESS_FEATURES);
  const auto* core = find_in_chain<VkPhysicalDeviceVulkan13Features>(
      info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES);
  const VkPhysicalDeviceFeatures* features = all != nullptr ? &all->features : info.pEnabledFeatures;

  Robustness robust;
  if (features != nullptr && features->robustBufferAccess) robust.storage = Robust::bounded;
  if ((images != nullptr && images->robustImageAccess) || (core != nullptr && core->robustImageAccess))
    robust.images = Robust::bounded;
  if (second != nullptr && second->robustBufferAccess2) robust.storage = Robust::zero;
  if (second != nullptr && second->robustImageAccess2) robust.images = Robust::zero;
  robust.uniform = robust.storage;
  return robust;
}

void describe_device(Device& device, const Instance& instance, const VkDeviceCreateInfo& info) {
  VkPhysicalDeviceSubgroupProperties subgroups{.sType =
                                                   VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                  .pNext = &subgroups};
  instance.properties(device.physical, &all.properties);
  if (std::min(instance.api_version, all.properties.apiVersion) >= VK_API_VERSION_1_1)
    instance.properties2(device.physical, &all);
  instance.memory_properties(device.physical, &device.memory_properties);
  const auto* group = find_in_chain<VkDeviceGroupDeviceCreateInfo>(
      info.pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_DEVICE_CREATE_INFO);

  device.image_format_properties = instance.image_format_properties;
  device.name = all.properties.deviceName;
  device.subgroup_size = subgroups.subgroupSize != 0 ? subgroups.subgroupSize : kUnknownSubgroupSize;
  device.robustness = enabled_robustness(info);
  device.is_group = group != nullptr && group->physicalDeviceCount > 1;
  device.process = os::guest::process_id();
}

/// A program may end without destroying its device. The driver's own exit handlers run after this one, and
/// may unmap the memory that the polling thread reads.
void close_devices_at_exit() {
  const std::shared_lock all(registry().mutex);
  for (const auto& [key, device] : registry().devices) {
    if (device->process != os::guest::process_id()) continue;  // This process is a fork of its owner.
    const Lock lock(device->mutex);
    close_device(*device);
  }
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkDevice* made) {
  auto* link = loader_link<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
  if (link == nullptr) return VK_ERROR_INITIALIZATION_FAILED;
  const Instance instance = instance_of(physical);
  const VkLayerDeviceLink next = *link->u.pLayerInfo;
  link->u.pLayerInfo = next.pNext;
  const auto create = reinterpret_cast<PFN_vkCreateDevice>(
      next.pfnNextGetInstanceProcAddr(instance.handle, "vkCreateDevice"));
  const VkResult result = create(physical, info, allocator, made);
  if (result != VK_SUCCESS) return result;

  const auto device = std::make_shared<Device>();
  device->handle = *made;
  device->physical = physical;
  load_functions(*device, next.pfnNextGetDeviceProcAddr);
  describe_device(*device, instance, *info);
  device->tally.open();
  static std::once_flag registered;
  std::call_once(registered, [] { std::atexit(close_devices_at_exit); });
  const std::scoped_lock lock(registry().mutex);
  registry().devices[key_of(*made)] = device;
  return result;
}

void destroy_device(VkDevice handle, const VkAllocationCallbacks* allocator) {
  if (handle == VK_NULL_HANDLE) return;
  const std::shared_ptr<Device> device = device_of(handle).shared_from_this();
  {
    const Lock lock(device->mutex);
    close_device(*device);
    // These own the layer's Vulkan objects.
    device->pending.clear();
    device->command_buffers.all().clear();
    device->staging.reset();
  }
  {
    const std::scoped_lock lock(registry().mutex);
    registry().devices.erase(key_of(handle));
  }
  device->vk.DestroyDevice(handle, allocator);
}

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                         VkInstance* made) {
  auto* link =
      loader_link<VkLayerInstanceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
  if (link == nullptr) return VK_ERROR_INITIALIZATION_FAILED;
  Instance instance{.next = link->u.pLayerInfo->pfnNextGetInstanceProcAddr};
  link->u.pLayerInfo = link->u.pLayerInfo->pNext;
  PFN_vkCreateInstance create = nullptr;
  instance.load(create, "vkCreateInstance");
  const VkResult result = create(info, allocator, made);
  if (result != VK_SUCCESS) return result;

  instance.handle = *made;
  if (info->pApplicationInfo != nullptr) instance.api_version = info->pApplicationInfo->apiVersion;
  instance.load(instance.destroy, "vkDestroyInstance");
  instance.load(instance.properties, "vkGetPhysicalDeviceProperties");
  instance.load(instance.properties2, "vkGetPhysicalDeviceProperties2");
  instance.load(instance.memory_properties, "vkGetPhysicalDeviceMemoryProperties");
  instance.load(instance.image_format_properties, "vkGetPhysicalDeviceImageFormatProperties");
  const std::scoped_lock lock(registry().mutex);
  registry().instances[key_of(*made)] = instance;
  return result;
}

void destroy_instance(VkInstance handle, const VkAllocationCallbacks* allocator) {
  if (handle == VK_NULL_HANDLE) return;
  const Instance instance = instance_of(handle);
  {
    const std::scoped_lock lock(registry().mutex);
    registry().instances.erase(key_of(handle));
  }
  instance.destroy(handle, allocator);
}

PFN_vkVoidFunction get_device_function(VkDevice handle, const char* name);

/// The layer's function of this name if it has one, and otherwise the next layer's. If the next layer lacks
/// the function, so does this one.
PFN_vkVoidFunction hook_or(PFN_vkVoidFunction next, const char* name) {
  static const auto* const kHooks = [] {
    auto* hooks = new std::unordered_map<std::string_view, PFN_vkVoidFunction>;
    const std::vector<Hook> own{OPGATE_HOOK(GetDeviceProcAddr, get_device_function),
                                OPGATE_HOOK(DestroyDevice, destroy_device)};
    for (const auto& list :
         {own, resource_hooks(), descriptor_hooks(), pipeline_hooks(), command_hooks(), queue_hooks()}) {
      for (const Hook& each : list) hooks->emplace(without_suffix(each.name), each.function);
    }
    return hooks;
  }();
  const auto found = kHooks->find(without_suffix(name));
  return next == nullptr || found == kHooks->end() ? next : found->second;
}

PFN_vkVoidFunction get_device_function(VkDevice handle, const char* name) {
  return hook_or(device_of(handle).vk.GetDeviceProcAddr(handle, name), name);
}

PFN_vkVoidFunction get_instance_function(VkInstance handle, const char* name) {
  const std::string_view wanted = name;
  if (wanted == "vkGetInstanceProcAddr") return reinterpret_cast<PFN_vkVoidFunction>(get_instance_function);
  if (wanted == "vkGetDeviceProcAddr") return reinterpret_cast<PFN_vkVoidFunction>(get_device_function);
  if (wanted == "vkCreateInstance") return reinterpret_cast<PFN_vkVoidFunction>(create_instance);
  if (wanted == "vkDestroyInstance") return reinterpret_cast<PFN_vkVoidFunction>(destroy_instance);
  if (wanted == "vkCreateDevice") return reinterpret_cast<PFN_vkVoidFunction>(create_device);
  if (handle == VK_NULL_HANDLE) return nullptr;
  const PFN_vkVoidFunction next = instance_of(handle).next(handle, name);
  // The loader asks the instance for the device functions of an instance extension, such as
  // VK_EXT_debug_utils.
  return wanted == "vkSetDebugUtilsObjectNameEXT" ? hook_or(next, name) : next;
}

}  // namespace

Device& device_of(const void* dispatchable) {
  const std::shared_lock lock(registry().mutex);
  return *registry().devices.at(key_of(dispatchable));
}

}  // namespace opgate::capture

// NOLINTNEXTLINE(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] VkResult vkNegotiateLoaderLayerInterfaceVersion(
    VkNegotiateLayerInterface* offer) {
  constexpr uint32_t kInterfaceVersion = 2;
  if (offer->loaderLayerInterfaceVersion < kInterfaceVersion) return VK_ERROR_INITIALIZATION_FAILED;
  offer->loaderLayerInterfaceVersion = kInterfaceVersion;
  offer->pfnGetInstanceProcAddr = opgate::capture::get_instance_function;
  offer->pfnGetDeviceProcAddr = opgate::capture::get_device_function;
  offer->pfnGetPhysicalDeviceProcAddr = nullptr;
  return VK_SUCCESS;
}
