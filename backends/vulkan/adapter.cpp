#include "backends/vulkan/adapter.hpp"

#include <algorithm>
#include <cctype>

#include "backends/shader/compile.hpp"
#include "backends/vulkan/features.hpp"
#include "support/error.hpp"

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

void read_float_modes(const vk::PhysicalDeviceVulkan12Properties& has, shader::Abilities& abilities) {
  const std::array<std::array<vk::Bool32, 3>, 5> modes{{
      {has.shaderDenormPreserveFloat16, has.shaderDenormPreserveFloat32, has.shaderDenormPreserveFloat64},
      {has.shaderDenormFlushToZeroFloat16, has.shaderDenormFlushToZeroFloat32,
       has.shaderDenormFlushToZeroFloat64},
      {has.shaderSignedZeroInfNanPreserveFloat16, has.shaderSignedZeroInfNanPreserveFloat32,
       has.shaderSignedZeroInfNanPreserveFloat64},
      {has.shaderRoundingModeRTEFloat16, has.shaderRoundingModeRTEFloat32, has.shaderRoundingModeRTEFloat64},
      {has.shaderRoundingModeRTZFloat16, has.shaderRoundingModeRTZFloat32, has.shaderRoundingModeRTZFloat64},
  }};
  for (uint32_t mode = 0; mode < modes.size(); ++mode) {
    for (uint32_t width = 0; width < 3; ++width) {
      if (modes[mode][width] != 0)
        abilities.float_modes.emplace(
            spv::ExecutionMode{static_cast<uint32_t>(spv::ExecutionMode::DenormPreserve) + mode},
            16U << width);
    }
  }
}

void read_subgroup_sizes(const vk::raii::PhysicalDevice& device, shader::Abilities& abilities) {
  abilities.min_subgroup_size = abilities.max_subgroup_size = abilities.traits.subgroup_size;
  if (!abilities.traits.subgroup_size_control) return;
  using Control = vk::PhysicalDeviceSubgroupSizeControlProperties;
  const auto control = device.getProperties2<vk::PhysicalDeviceProperties2, Control>().get<Control>();
  abilities.traits.subgroup_size_control =
      bool(control.requiredSubgroupSizeStages & vk::ShaderStageFlagBits::eCompute);
  if (!abilities.traits.subgroup_size_control) return;
  abilities.min_subgroup_size = control.minSubgroupSize;
  abilities.max_subgroup_size = control.maxSubgroupSize;
  abilities.max_subgroups = control.maxComputeWorkgroupSubgroups;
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
  using enum spv::Capability;
  for (const spv::Capability capability :
       {Float16, Float64, Int8, Int16, Int64, StorageBuffer8BitAccess, StorageBuffer16BitAccess,
        BFloat16TypeKHR, GroupNonUniformArithmetic, DotProduct, AtomicFloat32AddEXT, CooperativeMatrixKHR,
        CooperativeMatrixTensorAddressingNV}) {
    if (abilities.has(capability)) names.emplace_back(abilities.capabilities.at(capability).feature);
  }
  names.push_back(fmt::format("subgroupSize={}", abilities.traits.subgroup_size));
  return names;
}

void describe_adapter(Adapter& adapter) {
  const auto chain =
      adapter.handle.getProperties2<vk::PhysicalDeviceProperties2, vk::PhysicalDeviceVulkan11Properties,
                                    vk::PhysicalDeviceVulkan12Properties>();
  const auto& v11 = chain.get<vk::PhysicalDeviceVulkan11Properties>();
  const auto& v12 = chain.get<vk::PhysicalDeviceVulkan12Properties>();
  shader::Abilities& abilities = adapter.abilities;
  abilities.traits.software = adapter.properties.deviceType == vk::PhysicalDeviceType::eCpu;
  abilities.traits.subgroup_size = v11.subgroupSize;
  Features(adapter.handle, Robustness::zero).describe(v11.subgroupSupportedOperations, abilities);
  read_limits(adapter.properties.limits, abilities);
  read_float_modes(v12, abilities);
  read_subgroup_sizes(adapter.handle, abilities);
  read_texture_dtypes(adapter.handle, abilities);
#ifdef VK_KHR_cooperative_matrix
  read_matrices(adapter.handle, abilities);
#endif
  adapter.max_allocation = v11.maxMemoryAllocationSize;
  const uint32_t api = adapter.properties.apiVersion;
  adapter.info = {.name = adapter.properties.deviceName.data(),
                  .driver = fmt::format("{} {}", v12.driverName.data(), v12.driverInfo.data()),
                  .kind = std::string(device_kind(adapter.properties.deviceType)),
                  .api = fmt::format("Vulkan {}.{}.{}", VK_API_VERSION_MAJOR(api), VK_API_VERSION_MINOR(api),
                                     VK_API_VERSION_PATCH(api)),
                  .features = notable_features(abilities)};
}

std::optional<Adapter> adapter_for(vk::raii::PhysicalDevice device) {
  const vk::PhysicalDeviceProperties properties = device.getProperties();
  const auto families = device.getQueueFamilyProperties();
  const auto family = std::ranges::find_if(families, [](const vk::QueueFamilyProperties& each) {
    return bool(each.queueFlags & vk::QueueFlagBits::eCompute);
  });
  if (properties.apiVersion < VK_API_VERSION_1_2 || family == families.end()) return std::nullopt;
  Adapter adapter{.handle = std::move(device),
                  .properties = properties,
                  .queue_family = static_cast<uint32_t>(family - families.begin()),
                  .timestamp_bits = family->timestampValidBits};
  describe_adapter(adapter);
  return adapter;
}

bool contains_ignoring_case(std::string_view text, std::string_view word) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return !std::ranges::search(text, word, {}, lower, lower).empty();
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
  for (vk::raii::PhysicalDevice& device : devices) {
    if (auto adapter = adapter_for(std::move(device))) adapters.push_back(std::move(*adapter));
  }
  if (adapters.empty()) throw_no_device("there is no device with Vulkan 1.2 or later");
  const auto rank = [](const Adapter& adapter) {
    return std::pair(std::ranges::find(kKindsBestFirst, adapter.info.kind), ~adapter.properties.apiVersion);
  };
  std::stable_sort(adapters.begin(), adapters.end(),
                   [&](const Adapter& a, const Adapter& b) { return rank(a) < rank(b); });
  return adapters;
}

Adapter choose_adapter(const Instance& instance, const std::string& wanted) {
  std::vector<Adapter> adapters = find_adapters(instance);
  if (wanted.empty()) return std::move(adapters.front());
  // Longer numbers are models, such as 4090.
  const bool is_index = wanted.size() <= 2 && wanted.find_first_not_of("0123456789") == std::string::npos;
  std::string choices;
  for (size_t index = 0; index < adapters.size(); ++index) {
    const std::string title = adapters[index].info.name + ", " + adapters[index].info.driver;
    if (is_index ? std::stoul(wanted) == index : contains_ignoring_case(title, wanted))
      return std::move(adapters[index]);
    choices += fmt::format("\n  {}: {}", index, title);
  }
  fail("no device matches \"{}\"; the devices are:{}", wanted, choices);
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
