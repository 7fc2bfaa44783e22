#pragma once

// The parts of the Vulkan registry (vk.xml) that say what a shader needs from a device. The build generates
// them with main.cpp, so opgate knows every extension that its Vulkan headers know.

#include <cstdint>
#include <span>
#include <string_view>

namespace opgate::vulkan::registry {

struct Extension {
  std::string_view name;
  std::string_view promoted_to;  ///< Such as "VK_VERSION_1_2"; empty if it is in no core version.
  std::string_view depends;      ///< Every extension that its dependencies mention, separated by spaces.
};

/// A struct that extends VkPhysicalDeviceFeatures2. After sType and pNext it has only VkBool32 members.
struct FeatureStruct {
  std::string_view provider;  ///< An extension, or a version such as "VK_VERSION_1_2".
  uint32_t type = 0;          ///< Its VkStructureType.
  std::string_view members;   ///< In order, separated by spaces.
};

/// One way for a device to support a SPIR-V extension or capability. All of its conditions must hold.
struct Support {
  std::string_view name;
  uint32_t capability = 0;           ///< The capability's number; unused for an extension.
  std::string_view provider;         ///< An extension or a version.
  std::string_view feature;          ///< A feature or a boolean property; may be empty.
  uint32_t subgroup_operations = 0;  ///< VkSubgroupFeatureFlags.
};

std::span<const Extension> extensions();
std::span<const FeatureStruct> feature_structs();
std::span<const Support> spirv_extensions();
std::span<const Support> spirv_capabilities();

}  // namespace opgate::vulkan::registry
