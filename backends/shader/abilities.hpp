#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "backends/shader/reflect.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate::shader {

/// A device's features and limits, without Vulkan's types. Every dispatch is checked against them.
struct Abilities {
  /// Whether the device supports a SPIR-V extension or capability.
  struct Support {
    bool present = false;
    std::set<std::string>
        alternatives;  ///< If not, any one of these would be enough: "the feature shaderInt8".
  };

  DeviceTraits traits;
  uint32_t spirv_version = 0;
  std::map<spv::Capability, Support> capabilities;
  std::map<std::string, Support> spirv_extensions;
  std::set<std::string> features;  ///< The enabled Vulkan features, and the float controls' properties.
  std::set<MatrixType> matrices;

  std::array<int64_t, 3> max_workgroup{};
  uint32_t min_subgroup_size = 0;
  uint32_t max_subgroup_size = 0;
  int64_t max_subgroups = 0;  ///< In a workgroup that requires a subgroup size.
  size_t max_push_constants = 0;
  size_t max_uniform_range = 0;
  size_t max_storage_range = 0;
  std::map<DescriptorKind, size_t> max_descriptors;

  int64_t max_extent_2d = 0;
  int64_t max_extent_3d = 0;
  bool views_3d_as_2d = false;
  DTypeSet texture_dtypes;
  Robustness robustness = Robustness::none;  ///< The highest level that the device offers.

  bool has(spv::Capability capability) const {
    return capabilities.contains(capability) && capabilities.at(capability).present;
  }
};

}  // namespace opgate::shader
