// The least Vulkan that the host program needs. Any failure ends the process.
#pragma once

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

namespace opgate::testing::host {

/// The exit status if the device lacks what a scenario needs.
constexpr int kExitUnsupported = 77;

void require(VkResult result);

struct Buffer {
  VkBuffer handle = VK_NULL_HANDLE;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  uint32_t* words = nullptr;  ///< Null if the host can't see it.
};

struct Needs {
  std::vector<const char*> extensions;
  void* features = nullptr;  ///< A pNext chain.
  bool robust = false;
};

class Gpu {
 public:
  explicit Gpu(const Needs& needs);
  ~Gpu();
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  template <class Function>
  Function load(const char* name) const {
    return reinterpret_cast<Function>(vkGetDeviceProcAddr(device, name));
  }

  /// Makes an object that lives as long as the device.
  template <class Info, class Handle, class Destroy>
  Handle make(VkResult (*create)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
              Destroy destroy, const Info& info) {
    Handle made{};
    require(create(device, &info, nullptr, &made));
    at_end([=, this] { destroy(device, made, nullptr); });
    return made;
  }
  void at_end(std::function<void()> action);

  /// The caller must free it.
  VkDeviceMemory allocate(const VkMemoryRequirements& needs, bool for_host) const;
  /// The caller must call `destroy`.
  Buffer temporary_buffer(VkDeviceSize bytes, VkBufferUsageFlags usage, bool for_host = true) const;
  void destroy(const Buffer& buffer) const;
  Buffer buffer(VkDeviceSize bytes, VkBufferUsageFlags usage, bool for_host = true);
  VkDeviceAddress address_of(const Buffer& buffer) const;
  void name(VkObjectType type, const void* handle, const char* name) const;

  /// Begins a command buffer from a pool of its own.
  VkCommandBuffer begin(VkCommandBufferUsageFlags flags = 0,
                        VkCommandBufferLevel level = VK_COMMAND_BUFFER_LEVEL_PRIMARY);
  /// Submits to one of the queues, and waits for a fence. Any thread may call it.
  void run(const std::vector<VkCommandBuffer>& commands, size_t queue = 0);

  VkInstance instance = VK_NULL_HANDLE;
  VkPhysicalDevice physical = VK_NULL_HANDLE;
  VkDevice device = VK_NULL_HANDLE;
  std::vector<VkQueue> queues;
  bool updates_after_bind = false;

 private:
  std::mutex mutex_;
  std::vector<std::function<void()>> at_end_;
};

/// Orders all that came before against all that follows, and against the host.
void full_barrier(VkCommandBuffer commands);

}  // namespace opgate::testing::host
