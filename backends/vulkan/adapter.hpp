#pragma once

#include <vector>

#include "backends/backend.hpp"
#include "backends/shader/abilities.hpp"
#include "backends/vulkan/instance.hpp"

namespace opgate::vulkan {

/// A physical device with Vulkan 1.2 and a compute queue, and all that is known of it.
struct Adapter {
  vk::raii::PhysicalDevice handle;
  vk::PhysicalDeviceProperties properties;
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;  ///< Zero if the queue has no timestamps.
  size_t max_allocation = 0;
  DeviceInfo info;
  shader::Abilities abilities;
};

/// Best first: by kind, and then the newer driver. Throws NoDevice if there are none.
std::vector<Adapter> find_adapters(const Instance& instance);

/// The first of those whose index is `wanted`, or whose name or driver holds it. Throws Error.
Adapter choose_adapter(const Instance& instance, const std::string& wanted);

vk::Format image_format(DType dtype);

}  // namespace opgate::vulkan
