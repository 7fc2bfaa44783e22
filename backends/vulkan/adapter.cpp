#include "backends/vulkan/adapter.hpp"

#include <algorithm>

#include "backends/shader/compile.hpp"
#include "backends/shader/needed_features.hpp"
#include "backends/vulkan/features.hpp"
#include "support/error.hpp"
#include "support/text/strings.hpp"

namespace opgate::vulkan {
namespace {

constexpr std::array<std::string_view, 4> kKindsBestFirst{"discrete", "integrated", "virtual", "software"};

std::string_view device_kind(vk::PhysicalDeviceType type) {
  switch (type) {
    case vk::PhysicalDeviceType::eDiscreteGpu: return "discrete";
    case vk::PhysicalDeviceType::eIntegratedGpu: return "integrated";
    case vk::PhysicalDeviceType::eCpu: return "software";
    default: return "virtual";
  }
}

void read_limits(const vk::PhysicalDeviceLimits& limits, shader::Abilities& abilities) {
  abilities.traits.shared_memory = limits.maxComputeSharedMemorySize;
  abilities.traits.max_invocations = limits.maxComputeWorkGroupInvocations;
  std::ranges::copy(limits.maxComputeWorkGroupCount, abilities.traits.max_workgroups.begin());
  std::ranges::copy(limits.maxComputeWorkGroupSize, abilities.max_workgroup.begin());
  abilities.max_push_constants = limits.maxPushConstantsSize;
  abilities.max_uniform_range = limits.maxUniformBufferRange;
  abilities.max_storage_range = limits.maxStorageBufferRange;
  abilities.max_extent_2d = limits.maxImageDimension2D;
  abilities.max_extent_3d = limits.maxImageDimension3D;
  abilities.max_descriptors = {
      {shader::DescriptorKind::sampler, limits.maxPerStageDescriptorSamplers},
      {shader::DescriptorKind::combined_sampler,
       std::min(limits.maxPerStageDescriptorSamplers, limits.maxPerStageDescriptorSampledImages)},
      {shader::DescriptorKind::sampled_image, limits.maxPerStageDescriptorSampledImages},
      {shader::DescriptorKind::storage_image, limits.maxPerStageDescriptorStorageImages},
      {shader::DescriptorKind::uniform_buffer, limits.maxPerStageDescriptorUniformBuffers},
      {shader::DescriptorKind::storage_buffer, limits.maxPerStageDescriptorStorageBuffers}};
}

/// One struct of the chain of VkPhysicalDeviceProperties2. The device must provide it.
template <class Properties>
Properties properties_of(const vk::raii::PhysicalDevice& device) {
  return device.getProperties2<vk::PhysicalDeviceProperties2, Properties>().template get<Properties>();
}

void read_float_modes(const vk::raii::PhysicalDevice& device, shader::Abilities& abilities) {
  using enum spv::ExecutionMode;
  const auto has = properties_of<vk::PhysicalDeviceFloatControlsProperties>(device);
  const auto add = [&](spv::ExecutionMode mode, vk::Bool32 f16, vk::Bool32 f32, vk::Bool32 f64) {
    for (const auto& [width, present] : {std::pair(16U, f16), std::pair(32U, f32), std::pair(64U, f64)}) {
      if (present != VK_FALSE) abilities.features.insert(shader::float_mode_property(mode, width));
    }
  };
  add(DenormPreserve, has.shaderDenormPreserveFloat16, has.shaderDenormPreserveFloat32,
      has.shaderDenormPreserveFloat64);
  add(DenormFlushToZero, has.shaderDenormFlushToZeroFloat16, has.shaderDenormFlushToZeroFloat32,
      has.shaderDenormFlushToZeroFloat64);
  add(SignedZeroInfNanPreserve, has.shaderSignedZeroInfNanPreserveFloat16,
      has.shaderSignedZeroInfNanPreserveFloat32, has.shaderSignedZeroInfNanPreserveFloat64);
  add(RoundingModeRTE, has.shaderRoundingModeRTEFloat16, has.shaderRoundingModeRTEFloat32,
      has.shaderRoundingModeRTEFloat64);
  add(RoundingModeRTZ, has.shaderRoundingModeRTZFloat16, has.shaderRoundingModeRTZFloat32,
      has.shaderRoundingModeRTZFloat64);
}

/// Fills in what follows from the features and capabilities.
void derive_abilities(shader::Abilities& abilities) {
  const auto has_all = [&](std::initializer_list<const char*> names) {
    return std::ranges::all_of(names, [&](const char* name) { return abilities.features.contains(name); });
  };
  abilities.traits.subgroup_arithmetic = abilities.has(spv::Capability::GroupNonUniformArithmetic) &&
                                         abilities.has(spv::Capability::GroupNonUniformBallot) &&
                                         abilities.has(spv::Capability::GroupNonUniformShuffle);
  abilities.traits.subgroup_size_control = has_all({"subgroupSizeControl", "computeFullSubgroups"});
  abilities.traits.matrix2 = shader::compiles_matrix2() && has_all({"cooperativeMatrixWorkgroupScope",
                                                                    "cooperativeMatrixFlexibleDimensions",
                                                                    "cooperativeMatrixTensorAddressing"});
  abilities.views_3d_as_2d = has_all({"image2DViewOf3D", "sampler2DViewOf3D"});
  if (has_all({"robustBufferAccess", "robustImageAccess"})) abilities.robustness = Robustness::bounded;
  if (has_all({"robustBufferAccess2", "robustImageAccess2"})) abilities.robustness = Robustness::zero;
}

void read_subgroup_sizes(const vk::raii::PhysicalDevice& device, shader::Abilities& abilities) {
  abilities.min_subgroup_size = abilities.max_subgroup_size = abilities.traits.subgroup_size;
  if (!abilities.traits.subgroup_size_control) return;
  const auto control = properties_of<vk::PhysicalDeviceSubgroupSizeControlProperties>(device);
  abilities.traits.subgroup_size_control =
      bool(control.requiredSubgroupSizeStages & vk::ShaderStageFlagBits::eCompute);
  if (!abilities.traits.subgroup_size_control) return;
  abilities.min_subgroup_size = control.minSubgroupSize;
  abilities.max_subgroup_size = control.maxSubgroupSize;
  abilities.max_subgroups = control.maxComputeWorkgroupSubgroups;
}

void read_compute_units(const vk::raii::PhysicalDevice& device, DeviceTraits& traits) {
  int64_t units = 0;
  for (const vk::ExtensionProperties& extension : device.enumerateDeviceExtensionProperties()) {
    const std::string_view name = extension.extensionName.data();
    if (name == VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME) {
      units = properties_of<vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV>(device).shaderSMCount;
    } else if (name == VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME) {
      units = properties_of<vk::PhysicalDeviceShaderCoreProperties2AMD>(device).activeComputeUnitCount;
    }
  }
  if (units > 0) traits.compute_units = units;
}

void read_texture_dtypes(const vk::raii::PhysicalDevice& device, shader::Abilities& abilities) {
  using Use = vk::FormatFeatureFlagBits;
  const vk::FormatFeatureFlags uses =
      Use::eStorageImage | Use::eSampledImage | Use::eTransferSrc | Use::eTransferDst;
  for (const DType dtype : kAllDTypes.list()) {
    if (size_of(dtype) <= 4 &&
        (device.getFormatProperties(image_format(dtype)).optimalTilingFeatures & uses) == uses) {
      abilities.texture_dtypes = abilities.texture_dtypes | DTypeSet{dtype};
    }
  }
}

/// Since Vulkan 1.3, a device without the feature may allow an image with no declared format for some formats
/// only. Such a shader is accepted if the device allows it for every format of a texture.
void check_formatless_access(const vk::raii::PhysicalDevice& device, shader::Abilities& abilities) {
  const auto check = [&](spv::Capability capability, const char* feature, vk::FormatFeatureFlagBits2 use) {
    if (!abilities.has(capability) || abilities.features.contains(feature)) return;
    for (const DType dtype : abilities.texture_dtypes.list()) {
      const auto chain =
          device.getFormatProperties2<vk::FormatProperties2, vk::FormatProperties3>(image_format(dtype));
      if (!(chain.get<vk::FormatProperties3>().optimalTilingFeatures & use))
        abilities.capabilities[capability] = {false, {std::string("the feature ") + feature}};
    }
  };
  check(spv::Capability::StorageImageReadWithoutFormat, "shaderStorageImageReadWithoutFormat",
        vk::FormatFeatureFlagBits2::eStorageReadWithoutFormat);
  check(spv::Capability::StorageImageWriteWithoutFormat, "shaderStorageImageWriteWithoutFormat",
        vk::FormatFeatureFlagBits2::eStorageWriteWithoutFormat);
}

#ifdef VK_KHR_cooperative_matrix
std::optional<DType> component_dtype(vk::ComponentTypeKHR type) {
  constexpr std::array kByNumber{DType::f16, DType::f32, DType::f64, DType::i8,  DType::i16, DType::i32,
                                 DType::i64, DType::u8,  DType::u16, DType::u32, DType::u64};
  constexpr size_t kBfloat16 = 1000141000;
  const auto number = static_cast<size_t>(type);
  if (number == kBfloat16) return DType::bf16;
  return number < kByNumber.size() ? std::optional(kByNumber[number]) : std::nullopt;
}

void read_matrices(const vk::raii::PhysicalDevice& device, shader::Abilities& abilities) {
  if (!abilities.has(spv::Capability::CooperativeMatrixKHR)) return;
  for (const vk::CooperativeMatrixPropertiesKHR& tile : device.getCooperativeMatrixPropertiesKHR()) {
    const auto a = component_dtype(tile.AType);
    const auto b = component_dtype(tile.BType);
    const auto c = component_dtype(tile.CType);
    if (tile.scope != vk::ScopeKHR::eSubgroup || !a || !b || !c) continue;
    const auto add = [&](int64_t use, int64_t rows, int64_t columns, DType dtype) {
      abilities.matrices.insert({use, rows, columns, is_float(dtype), static_cast<uint32_t>(size_of(dtype))});
    };
    add(0, tile.MSize, tile.KSize, *a);
    add(1, tile.KSize, tile.NSize, *b);
    add(2, tile.MSize, tile.NSize, *c);
    if (shader::compiles_matrices() && a == b && tile.CType == tile.ResultType &&
        tile.saturatingAccumulation == 0) {
      abilities.traits.matrix_tiles.push_back({int(tile.MSize), int(tile.NSize), int(tile.KSize), *a, *c});
    }
  }
}
#endif

std::vector<std::string> notable_features(const shader::Abilities& abilities) {
  std::vector<std::string> names;
  const auto add = [&](std::initializer_list<const char*> features) {
    std::ranges::copy_if(features, std::back_inserter(names),
                         [&](const char* feature) { return abilities.features.contains(feature); });
  };
  add({"shaderFloat16", "shaderFloat64", "shaderInt8", "shaderInt16", "shaderInt64",
       "storageBuffer8BitAccess", "storageBuffer16BitAccess", "shaderBFloat16Type"});
  if (abilities.has(spv::Capability::GroupNonUniformArithmetic)) names.emplace_back("subgroup arithmetic");
  add({"shaderIntegerDotProduct", "shaderBufferFloat32AtomicAdd"});
  // VK_NV_cooperative_matrix has a feature of the same name.
  if (abilities.has(spv::Capability::CooperativeMatrixKHR))
    add({"cooperativeMatrix", "cooperativeMatrixTensorAddressing"});
  names.push_back(fmt::format("subgroupSize={}", abilities.traits.subgroup_size));
  return names;
}

void describe_adapter(Adapter& adapter) {
  const vk::raii::PhysicalDevice& device = adapter.handle;
  const Features features(device, Robustness::zero);
  const auto subgroup = properties_of<vk::PhysicalDeviceSubgroupProperties>(device);
  shader::Abilities& abilities = adapter.abilities;
  abilities.traits.software = adapter.properties.deviceType == vk::PhysicalDeviceType::eCpu;
  abilities.traits.subgroup_size = subgroup.subgroupSize;
  abilities.features = features.names();
  if (features.provides("VK_KHR_shader_float_controls")) read_float_modes(device, abilities);
  features.describe_spirv(subgroup.supportedOperations, abilities);
  derive_abilities(abilities);
  read_limits(adapter.properties.limits, abilities);
  read_subgroup_sizes(device, abilities);
  read_compute_units(device, abilities.traits);
  read_texture_dtypes(device, abilities);
  check_formatless_access(device, abilities);
#ifdef VK_KHR_cooperative_matrix
  read_matrices(device, abilities);
#endif
  adapter.max_allocation =
      properties_of<vk::PhysicalDeviceMaintenance3Properties>(device).maxMemoryAllocationSize;
  if (features.provides("VK_KHR_maintenance4")) {
    // Each allocation of tensor memory has one buffer that covers it.
    adapter.max_allocation =
        std::min<size_t>(adapter.max_allocation,
                         properties_of<vk::PhysicalDeviceMaintenance4Properties>(device).maxBufferSize);
  }
  if (features.provides("VK_KHR_driver_properties")) {
    const auto driver = properties_of<vk::PhysicalDeviceDriverProperties>(device);
    adapter.info.driver = fmt::format("{} {}", driver.driverName.data(), driver.driverInfo.data());
  }
  adapter.info.features = notable_features(abilities);
}

Adapter adapter_for(vk::raii::PhysicalDevice device) {
  const vk::PhysicalDeviceProperties properties = device.getProperties();
  const auto families = device.getQueueFamilyProperties();
  const auto family = std::ranges::find_if(families, [](const vk::QueueFamilyProperties& each) {
    return bool(each.queueFlags & vk::QueueFlagBits::eCompute);
  });
  const uint32_t api = properties.apiVersion;
  Adapter adapter{.handle = std::move(device),
                  .properties = properties,
                  .info = {.name = properties.deviceName.data(),
                           .driver = fmt::format("version {:#x} of vendor {:#x}", properties.driverVersion,
                                                 properties.vendorID),
                           .kind = std::string(device_kind(properties.deviceType)),
                           .api = fmt::format("Vulkan {}.{}.{}", VK_API_VERSION_MAJOR(api),
                                              VK_API_VERSION_MINOR(api), VK_API_VERSION_PATCH(api))}};
  if (api < VK_API_VERSION_1_1) {
    adapter.info.unusable = "it has Vulkan 1.0, and opgate needs 1.1";
  } else if (family == families.end()) {
    adapter.info.unusable = "it has no compute queue";
  } else {
    adapter.queue_family = static_cast<uint32_t>(family - families.begin());
    adapter.timestamp_bits = family->timestampValidBits;
    describe_adapter(adapter);
  }
  return adapter;
}

}  // namespace

std::vector<Adapter> find_adapters(const Instance& instance) {
  std::vector<vk::raii::PhysicalDevice> devices;
  try {
    devices = instance.handle().enumeratePhysicalDevices();
  } catch (const vk::InitializationFailedError&) {
    throw_no_device("no Vulkan driver finds a device");
  }
  std::vector<Adapter> adapters;
  adapters.reserve(devices.size());
  for (vk::raii::PhysicalDevice& device : devices) adapters.push_back(adapter_for(std::move(device)));
  if (adapters.empty()) throw_no_device("no Vulkan driver finds a device");
  const auto rank = [](const Adapter& adapter) {
    return std::tuple(runs_on_host(adapter.info), !adapter.info.unusable.empty(),
                      std::ranges::find(kKindsBestFirst, adapter.info.kind), ~adapter.properties.apiVersion);
  };
  std::stable_sort(adapters.begin(), adapters.end(),
                   [&](const Adapter& a, const Adapter& b) { return rank(a) < rank(b); });
  if (DeviceInfo& best = adapters.front().info; runs_on_host(best)) {
    for (const std::string& error : instance.driver_errors())
      best.notes.push_back("no GPU was found, and a Vulkan driver did not load: " + error);
  }
  return adapters;
}

Adapter choose_adapter(const Instance& instance, const std::string& wanted) {
  std::vector<Adapter> adapters = find_adapters(instance);
  // Longer numbers are models, such as 4090.
  const bool is_index =
      !wanted.empty() && wanted.size() <= 2 && wanted.find_first_not_of("0123456789") == std::string::npos;
  Adapter* chosen = nullptr;
  std::string choices;
  for (size_t index = 0; index < adapters.size(); ++index) {
    const std::string title = adapters[index].info.name + ", " + adapters[index].info.driver;
    const bool matches = is_index ? std::stoul(wanted) == index
                                  : lowercase(title).find(lowercase(wanted)) != std::string::npos;
    if (matches && chosen == nullptr) chosen = &adapters[index];
    choices += fmt::format("\n  {}: {}", index, title);
  }
  if (chosen == nullptr) fail("no device matches \"{}\"; the devices are:{}", wanted, choices);
  if (chosen->info.unusable.empty()) return std::move(*chosen);
  throw NoDevice(fmt::format("{} can't be used: {}. To test another device, name it with --device:{}",
                             chosen->info.name, chosen->info.unusable, choices));
}

vk::Format image_format(DType dtype) {
  switch (dtype) {
    case DType::f32: return vk::Format::eR32G32B32A32Sfloat;
    case DType::f16: return vk::Format::eR16G16B16A16Sfloat;
    case DType::i32: return vk::Format::eR32G32B32A32Sint;
    case DType::u32: return vk::Format::eR32G32B32A32Uint;
    case DType::i16: return vk::Format::eR16G16B16A16Sint;
    case DType::u16:
    case DType::bf16: return vk::Format::eR16G16B16A16Uint;
    case DType::i8: return vk::Format::eR8G8B8A8Sint;
    case DType::u8:
    case DType::boolean: return vk::Format::eR8G8B8A8Uint;
    default: return vk::Format::eUndefined;
  }
}

}  // namespace opgate::vulkan
