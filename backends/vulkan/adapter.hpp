#pragma once

#include <vector>

#include "backends/backend.hpp"
#include "backends/shader/abilities.hpp"
#include "backends/vulkan/instance.hpp"

namespace opgate::vulkan {

/// A physical device and its properties. If `info.unusable` is set, only `info` and `properties` are filled
/// in.
struct Adapter {
  vk::raii::PhysicalDevice handle;
  vk::PhysicalDeviceProperties properties;
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;  ///< Zero if the queue has no timestamps.
  size_t max_allocation = 0;
  DeviceInfo info;
  shader::Abilities abilities;
};

/// Every device, best first: GPUs before software devices, and then usable ones first, by kind, and by Vulkan
/// version. Throws NoDevice if there are none.
std::vector<Adapter> find_adapters(const Instance& instance);

/// The first device whose index is `wanted`, or whose name or driver contains it. Throws Error if there is
/// none, and NoDevice if it is unusable: a software device never takes the place of a GPU unless the user
/// asks for it.
Adapter choose_adapter(const Instance& instance, const std::string& wanted);

vk::Format image_format(DType dtype);

}  // namespace opgate::vulkan
