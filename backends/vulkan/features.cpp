#include "backends/vulkan/features.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "backends/vulkan/instance.hpp"

namespace opgate::vulkan {
namespace {

/// Extensions that change what a shader or a pipeline may do, although SPIR-V does not declare them.
constexpr std::array kUndeclaredExtensions{
    "VK_EXT_image_2d_view_of_3d",
    "VK_EXT_image_robustness",
    "VK_EXT_robustness2",
    "VK_EXT_scalar_block_layout",
    "VK_EXT_subgroup_size_control",
    "VK_KHR_driver_properties",
    "VK_KHR_maintenance4",
    "VK_KHR_maintenance8",        // Without it, `%` is undefined for a negative operand.
    "VK_KHR_portability_subset",  // A device that offers it requires it.
    "VK_KHR_shader_subgroup_extended_types",
    "VK_KHR_spirv_1_4",
    "VK_KHR_uniform_buffer_standard_layout",
    "VK_KHR_zero_initialize_workgroup_memory",
};

/// Whether an extension is for graphics or ray tracing, needs a resource that no plan can bind, or can't be
/// enabled together with its KHR successor.
bool is_useless_for_kernels(std::string_view extension) {
  // clang-format off
  constexpr std::array kWords{
      "_AMDX_", "acceleration_structure", "cluster", "data_graph", "demote", "depth_coverage", "descriptor_heap",
      "draw_parameters", "EXT_buffer_device_address", "footprint", "fragment", "geometry", "image_processing",
      "mesh", "micromap", "multiview", "push_constant_bank", "rasterization", "_ray_", "sample_mask", "shading",
      "stencil", "_tensors", "tile_", "transform_feedback", "vertex", "viewport"};
  // clang-format on
  return std::ranges::any_of(kWords,
                             [&](const char* word) { return extension.find(word) != std::string::npos; });
}

std::vector<std::string> split_words(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return {std::istream_iterator<std::string>(stream), {}};
}

/// 2 for "VK_VERSION_1_2", which old registries spell "VK_API_VERSION_1_2". Nothing for an extension's name.
std::optional<uint32_t> minor_version_in(std::string_view name) {
  if (name.find("VERSION_1_") == std::string::npos) return std::nullopt;
  return name.back() - '0';
}

const registry::Extension& registered(std::string_view name) {
  static constexpr registry::Extension kUnknown;
  const auto found = std::ranges::find(registry::extensions(), name, &registry::Extension::name);
  return found == registry::extensions().end() ? kUnknown : *found;
}

/// The minor version of Vulkan that includes this extension, or that this name stands for. Large if none
/// does.
uint32_t core_since(std::string_view name) {
  return minor_version_in(name).value_or(minor_version_in(registered(name).promoted_to).value_or(~0U));
}

}  // namespace

Features::Features(const vk::raii::PhysicalDevice& device, Robustness wanted)
    : minor_version_(VK_API_VERSION_MINOR(std::min(device.getProperties().apiVersion, kApiVersion))) {
  for (const auto& extension : device.enumerateDeviceExtensionProperties())
    offered_.emplace(extension.extensionName.data());
  for (const char* extension : kUndeclaredExtensions) enable(extension);
  for (const auto table : {registry::spirv_extensions(), registry::spirv_capabilities()}) {
    for (const registry::Support& way : table) {
      if (!is_useless_for_kernels(way.provider)) enable(way.provider);
    }
  }

  // The first row is VkPhysicalDeviceFeatures2 itself. Several extensions may share a struct.
  for (const registry::FeatureStruct& row : registry::feature_structs()) {
    if (!should_link(row) || std::ranges::count(structs_, row.type, &AnyFeatures::type) != 0) continue;
    structs_.push_back({.type = row.type, .names = split_words(row.members)});
    if (structs_.size() > 1) structs_[structs_.size() - 2].next = &structs_.back();
  }
  device.getDispatcher()->vkGetPhysicalDeviceFeatures2(
      static_cast<VkPhysicalDevice>(*device),
      reinterpret_cast<VkPhysicalDeviceFeatures2*>(&structs_.front()));

  if (wanted == Robustness::none) disable({"robustBufferAccess", "robustImageAccess"});
  if (wanted != Robustness::zero) disable({"robustBufferAccess2", "robustImageAccess2"});
  disable({"nullDescriptor", "protectedMemory", "bufferDeviceAddressCaptureReplay",
           "bufferDeviceAddressMultiDevice"});
}

void Features::enable(std::string_view name) {
  // An extension that these headers don't know stays off, because its features can't be enabled.
  if (provides(name) || !offered_.contains(name) || registered(name).name.empty()) return;
  enabled_.emplace(name);
  for (const std::string& dependency : split_words(registered(name).depends)) enable(dependency);
}

bool Features::provides(std::string_view name) const {
  return enabled_.contains(name) || core_since(name) <= minor_version_;
}

bool Features::should_link(const registry::FeatureStruct& row) const {
  const std::string_view provider = row.provider;
  if (minor_version_in(provider) || enabled_.contains(provider)) return provides(provider);
  // Vulkan 1.2's two structs hold the features of all earlier promoted extensions, and exclude their structs.
  if (!provides(provider) || (minor_version_ >= 2 && core_since(provider) <= 2)) return false;
  return std::ranges::count(kUndeclaredExtensions, provider) != 0 ||
         (!is_useless_for_kernels(provider) &&
          std::ranges::count(registry::spirv_capabilities(), provider, &registry::Support::provider) != 0);
}

void Features::disable(std::initializer_list<std::string_view> features) {
  for (AnyFeatures& each : structs_) {
    for (size_t i = 0; i < each.names.size(); ++i) {
      if (std::ranges::count(features, each.names[i]) != 0) each.values.at(i) = VK_FALSE;
    }
  }
}

std::vector<const char*> Features::extensions() const {
  std::vector<const char*> names;
  names.reserve(enabled_.size());
  for (const std::string& name : enabled_) names.push_back(name.c_str());
  return names;
}

std::set<std::string> Features::names() const {
  std::set<std::string> names;
  for (const AnyFeatures& each : structs_) {
    for (size_t i = 0; i < each.names.size(); ++i) {
      if (each.values.at(i) != VK_FALSE) names.insert(each.names[i]);
    }
  }
  return names;
}

std::string Features::requirement(const registry::Support& way) const {
  if (offered_.contains(way.provider) && !provides(way.provider))
    return fmt::format("{} (opgate does not enable it)", way.provider);
  if (!way.feature.empty()) return fmt::format("the feature {}", way.feature);
  if (way.subgroup_operations != 0)
    return "the subgroup operations " + vk::to_string(vk::SubgroupFeatureFlagBits(way.subgroup_operations));
  const auto minor = minor_version_in(way.provider);
  return minor ? fmt::format("Vulkan 1.{}", *minor) : std::string(way.provider);
}

void Features::describe_spirv(vk::SubgroupFeatureFlags subgroup, shader::Abilities& abilities) const {
  const auto add = [&](const registry::Support& way, shader::Abilities::Support& support) {
    support.present |= provides(way.provider) &&
                       (way.feature.empty() || abilities.features.contains(std::string(way.feature))) &&
                       (static_cast<uint32_t>(subgroup) & way.subgroup_operations) == way.subgroup_operations;
    if (!support.present) support.alternatives.insert(requirement(way));
  };
  for (const registry::Support& way : registry::spirv_extensions())
    add(way, abilities.spirv_extensions[std::string(way.name)]);
  for (const registry::Support& way : registry::spirv_capabilities())
    add(way, abilities.capabilities[spv::Capability{way.capability}]);
  abilities.spirv_version = minor_version_ >= 3            ? 0x10600
                            : minor_version_ == 2          ? 0x10500
                            : provides("VK_KHR_spirv_1_4") ? 0x10400
                                                           : 0x10300;
}

}  // namespace opgate::vulkan
