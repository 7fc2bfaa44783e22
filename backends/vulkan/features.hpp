#pragma once

#include <array>
#include <deque>
#include <set>
#include <string>
#include <vector>
#include <vulkan/vulkan_raii.hpp>

#include "backends/shader/abilities.hpp"
#include "backends/vulkan/registry/tables.hpp"

namespace opgate::vulkan {

/// Every feature and extension of a device that a compute shader may need, ready to be enabled. The Vulkan
/// registry says which those are.
class Features {
 public:
  /// Robust access slows kernels down and hides their bugs, so only the `wanted` level of it is enabled.
  Features(const vk::raii::PhysicalDevice& device, Robustness wanted);
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  /// For VkDeviceCreateInfo.
  const void* chain() const { return &structs_.front(); }
  std::vector<const char*> extensions() const;

  /// Whether the device has this version, or this extension is enabled or is part of the device's version.
  bool provides(std::string_view name) const;
  /// The names of the features that are enabled.
  std::set<std::string> names() const;
  /// Lists the SPIR-V extensions and capabilities. `abilities.features` must be filled in first.
  void describe_spirv(vk::SubgroupFeatureFlags subgroup, shader::Abilities& abilities) const;

 private:
  /// Has the layout of any struct in the chain of VkPhysicalDeviceFeatures2.
  struct AnyFeatures {
    uint32_t type = 0;
    void* next = nullptr;
    std::array<vk::Bool32, 128> values{};
    std::vector<std::string> names;
  };

  /// Enables an extension and its dependencies, as far as the device offers them.
  void enable(std::string_view name);
  bool should_link(const registry::FeatureStruct& row) const;
  void disable(std::initializer_list<std::string_view> features);
  /// What a device needs for this way of support, as in "the feature shaderFloat64".
  std::string requirement(const registry::Support& way) const;

  uint32_t minor_version_;
  std::set<std::string, std::less<>> offered_;
  std::set<std::string, std::less<>> enabled_;
  std::deque<AnyFeatures> structs_;
};

}  // namespace opgate::vulkan
