#pragma once

#include <set>
#include <string>
#include <vector>
#include <vulkan/vulkan_raii.hpp>

#include "backends/shader/abilities.hpp"

namespace opgate::vulkan {

/// Every feature and extension of a device that a compute shader may need, ready to be enabled.
class Features {
 public:
  /// Robust access slows kernels and hides their faults, so there is no more of it than `wanted`.
  Features(const vk::raii::PhysicalDevice& device, Robustness wanted);
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  const vk::PhysicalDeviceFeatures2& chain() const { return core_; }
  const std::vector<const char*>& extensions() const { return extensions_; }

  /// Fills in the capabilities, and all else that follows from features.
  void describe(vk::SubgroupFeatureFlags subgroup, shader::Abilities& abilities) const;

 private:
  void link_all();
  /// Enables the extension if the device has it, and says whether it has.
  bool enable(const char* extension, std::initializer_list<const char*> spirv_extensions = {});
  template <class Struct>
  void link(Struct& features, bool available) {
    if (available) features.pNext = std::exchange(core_.pNext, &features);
  }
  void describe_recent(shader::Abilities& abilities) const;

  bool vulkan13_;
  std::set<std::string> offered_;
  std::vector<const char*> extensions_;
  std::set<std::string> spirv_extensions_;

  vk::PhysicalDeviceFeatures2 core_;
  vk::PhysicalDeviceVulkan11Features v11_;
  vk::PhysicalDeviceVulkan12Features v12_;
  vk::PhysicalDeviceSubgroupSizeControlFeatures size_control_;
  vk::PhysicalDeviceShaderIntegerDotProductFeatures dot_;
  vk::PhysicalDeviceMaintenance4Features maintenance4_;
  vk::PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures zero_shared_;
  vk::PhysicalDeviceImageRobustnessFeatures robust_image_;
  vk::PhysicalDeviceRobustness2FeaturesEXT robust2_;
  vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT atomics_;
  vk::PhysicalDeviceShaderAtomicFloat2FeaturesEXT atomics2_;
  vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR shared_layout_;
  vk::PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR uniform_flow_;
  vk::PhysicalDeviceShaderClockFeaturesKHR clock_;
  vk::PhysicalDeviceImage2DViewOf3DFeaturesEXT flat_views_;
  vk::PhysicalDeviceShaderSMBuiltinsFeaturesNV sm_builtins_;
#ifdef VK_KHR_cooperative_matrix
  vk::PhysicalDeviceCooperativeMatrixFeaturesKHR matrix_;
#endif
#ifdef VK_KHR_shader_float_controls2  // With the three that came in the same release.
  vk::PhysicalDeviceShaderFloatControls2FeaturesKHR float_controls2_;
  vk::PhysicalDeviceShaderSubgroupRotateFeaturesKHR rotate_;
  vk::PhysicalDeviceShaderExpectAssumeFeaturesKHR expect_;
  vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR reconvergence_;
#endif
#ifdef VK_NV_cooperative_matrix2
  vk::PhysicalDeviceCooperativeMatrix2FeaturesNV matrix2_;
  vk::PhysicalDeviceShaderReplicatedCompositesFeaturesEXT replicated_;
#endif
#ifdef VK_EXT_shader_float8
  vk::PhysicalDeviceShaderBfloat16FeaturesKHR bfloat16_;
  vk::PhysicalDeviceShaderFloat8FeaturesEXT float8_;
#endif
};

}  // namespace opgate::vulkan
