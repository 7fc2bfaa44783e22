#include "backends/vulkan/features.hpp"

#include "backends/shader/compile.hpp"

namespace opgate::vulkan {
namespace {

/// The SPIR-V extensions that Vulkan 1.2 takes with no extension of its own.
constexpr std::array kCoreSpirvExtensions{"SPV_KHR_storage_buffer_storage_class",
                                          "SPV_KHR_variable_pointers",
                                          "SPV_KHR_8bit_storage",
                                          "SPV_KHR_16bit_storage",
                                          "SPV_KHR_float_controls",
                                          "SPV_KHR_vulkan_memory_model",
                                          "SPV_KHR_physical_storage_buffer",
                                          "SPV_EXT_descriptor_indexing",
                                          "SPV_KHR_device_group"};

struct CapabilityRow {
  uint32_t number;  ///< The SPIR-V specification's.
  std::string_view feature;
  vk::Bool32 present;
};

void add_capabilities(shader::Abilities& abilities, std::initializer_list<CapabilityRow> rows) {
  for (const CapabilityRow& row : rows)
    abilities.capabilities[spv::Capability{row.number}] = {row.feature, row.present != 0};
}

}  // namespace

Features::Features(const vk::raii::PhysicalDevice& device, Robustness wanted)
    : vulkan13_(device.getProperties().apiVersion >= VK_API_VERSION_1_3),
      spirv_extensions_(kCoreSpirvExtensions.begin(), kCoreSpirvExtensions.end()) {
  for (const auto& extension : device.enumerateDeviceExtensionProperties()) {
    offered_.emplace(extension.extensionName.data());
  }
  link_all();
  (*device).getFeatures2(&core_, *device.getDispatcher());

  if (wanted == Robustness::none)
    core_.features.robustBufferAccess = robust_image_.robustImageAccess = VK_FALSE;
  if (wanted != Robustness::zero) robust2_.robustBufferAccess2 = robust2_.robustImageAccess2 = VK_FALSE;
  robust2_.nullDescriptor = VK_FALSE;
  v11_.protectedMemory = VK_FALSE;
  v12_.bufferDeviceAddressCaptureReplay = v12_.bufferDeviceAddressMultiDevice = VK_FALSE;
}

bool Features::enable(const char* extension, std::initializer_list<const char*> spirv_extensions) {
  if (!offered_.contains(extension)) return false;
  extensions_.push_back(extension);
  spirv_extensions_.insert(spirv_extensions.begin(), spirv_extensions.end());
  return true;
}

void Features::link_all() {
  const auto in_13 = [&](const char* extension, std::initializer_list<const char*> spirv = {}) {
    if (vulkan13_) spirv_extensions_.insert(spirv.begin(), spirv.end());
    return vulkan13_ || enable(extension, spirv);
  };
  link(v11_, true);
  link(v12_, true);
  link(size_control_, in_13("VK_EXT_subgroup_size_control"));
  link(dot_, in_13("VK_KHR_shader_integer_dot_product", {"SPV_KHR_integer_dot_product"}));
  link(maintenance4_, in_13("VK_KHR_maintenance4"));
  link(zero_shared_, in_13("VK_KHR_zero_initialize_workgroup_memory"));
  link(robust_image_, in_13("VK_EXT_image_robustness"));
  in_13("VK_KHR_shader_non_semantic_info", {"SPV_KHR_non_semantic_info"});
  enable("VK_EXT_shader_subgroup_ballot", {"SPV_KHR_shader_ballot"});
  enable("VK_EXT_shader_subgroup_vote", {"SPV_KHR_subgroup_vote"});
  enable("VK_NV_shader_subgroup_partitioned", {"SPV_NV_shader_subgroup_partitioned"});
  link(robust2_, enable("VK_EXT_robustness2"));
  link(atomics_, enable("VK_EXT_shader_atomic_float", {"SPV_EXT_shader_atomic_float_add"}));
  link(atomics2_, enable("VK_EXT_shader_atomic_float2",
                         {"SPV_EXT_shader_atomic_float_min_max", "SPV_EXT_shader_atomic_float16_add"}));
  link(shared_layout_,
       enable("VK_KHR_workgroup_memory_explicit_layout", {"SPV_KHR_workgroup_memory_explicit_layout"}));
  link(uniform_flow_,
       enable("VK_KHR_shader_subgroup_uniform_control_flow", {"SPV_KHR_subgroup_uniform_control_flow"}));
  link(clock_, enable("VK_KHR_shader_clock", {"SPV_KHR_shader_clock"}));
  link(flat_views_, enable("VK_EXT_image_2d_view_of_3d"));
  link(sm_builtins_, enable("VK_NV_shader_sm_builtins", {"SPV_NV_shader_sm_builtins"}));
#ifdef VK_KHR_cooperative_matrix
  link(matrix_, enable("VK_KHR_cooperative_matrix", {"SPV_KHR_cooperative_matrix"}));
#endif
#ifdef VK_KHR_shader_float_controls2
  link(float_controls2_, enable("VK_KHR_shader_float_controls2", {"SPV_KHR_float_controls2"}));
  link(rotate_, enable("VK_KHR_shader_subgroup_rotate", {"SPV_KHR_subgroup_rotate"}));
  link(expect_, enable("VK_KHR_shader_expect_assume", {"SPV_KHR_expect_assume"}));
  link(reconvergence_, enable("VK_KHR_shader_maximal_reconvergence", {"SPV_KHR_maximal_reconvergence"}));
#endif
#ifdef VK_NV_cooperative_matrix2
  link(matrix2_,
       enable("VK_NV_cooperative_matrix2", {"SPV_NV_cooperative_matrix2", "SPV_NV_tensor_addressing"}));
  link(replicated_, enable("VK_EXT_shader_replicated_composites", {"SPV_EXT_replicated_composites"}));
#endif
#ifdef VK_EXT_shader_float8
  link(bfloat16_, enable("VK_KHR_shader_bfloat16", {"SPV_KHR_bfloat16"}));
  link(float8_, enable("VK_EXT_shader_float8", {"SPV_EXT_float8"}));
#endif
}

void Features::describe(vk::SubgroupFeatureFlags subgroup, shader::Abilities& abilities) const {
  using Subgroup = vk::SubgroupFeatureFlagBits;
  const auto has = [&](Subgroup operations) -> vk::Bool32 { return (subgroup & operations) == operations; };
  const vk::PhysicalDeviceFeatures& v10 = core_.features;
  // Those that every device has, and the float controls, which are checked by width.
  for (const uint32_t number : {0, 1, 43, 44, 46, 47, 50, 51, 4437, 4464, 4465, 4466, 4467, 4468}) {
    abilities.capabilities[spv::Capability{number}].present = true;
  }
  add_capabilities(
      abilities,
      {
          {9, "shaderFloat16", v12_.shaderFloat16},
          {10, "shaderFloat64", v10.shaderFloat64},
          {11, "shaderInt64", v10.shaderInt64},
          {12, "shaderBufferInt64Atomics", v12_.shaderBufferInt64Atomics},
          {22, "shaderInt16", v10.shaderInt16},
          {25, "shaderImageGatherExtended", v10.shaderImageGatherExtended},
          {39, "shaderInt8", v12_.shaderInt8},
          {49, "shaderStorageImageExtendedFormats", v10.shaderStorageImageExtendedFormats},
          {55, "shaderStorageImageReadWithoutFormat", v10.shaderStorageImageReadWithoutFormat},
          {56, "shaderStorageImageWriteWithoutFormat", v10.shaderStorageImageWriteWithoutFormat},
          {61, "subgroup basic operations", has(Subgroup::eBasic)},
          {62, "subgroup vote", has(Subgroup::eVote)},
          {63, "subgroup arithmetic", has(Subgroup::eArithmetic)},
          {64, "subgroup ballot", has(Subgroup::eBallot)},
          {65, "subgroup shuffle", has(Subgroup::eShuffle)},
          {66, "subgroup relative shuffle", has(Subgroup::eShuffleRelative)},
          {67, "subgroup clustered operations", has(Subgroup::eClustered)},
          {68, "subgroup quad operations", has(Subgroup::eQuad)},
          {4423, "VK_EXT_shader_subgroup_ballot", offered_.contains("VK_EXT_shader_subgroup_ballot")},
          {4428, "workgroupMemoryExplicitLayout", shared_layout_.workgroupMemoryExplicitLayout},
          {4429, "workgroupMemoryExplicitLayout8BitAccess",
           shared_layout_.workgroupMemoryExplicitLayout8BitAccess},
          {4430, "workgroupMemoryExplicitLayout16BitAccess",
           shared_layout_.workgroupMemoryExplicitLayout16BitAccess},
          {4431, "VK_EXT_shader_subgroup_vote", offered_.contains("VK_EXT_shader_subgroup_vote")},
          {4433, "storageBuffer16BitAccess", v11_.storageBuffer16BitAccess},
          {4434, "uniformAndStorageBuffer16BitAccess", v11_.uniformAndStorageBuffer16BitAccess},
          {4435, "storagePushConstant16", v11_.storagePushConstant16},
          {4441, "variablePointersStorageBuffer", v11_.variablePointersStorageBuffer},
          {4442, "variablePointers", v11_.variablePointers},
          {4448, "storageBuffer8BitAccess", v12_.storageBuffer8BitAccess},
          {4449, "uniformAndStorageBuffer8BitAccess", v12_.uniformAndStorageBuffer8BitAccess},
          {4450, "storagePushConstant8", v12_.storagePushConstant8},
          {5055, "shaderSubgroupClock", clock_.shaderSubgroupClock},
          {5297, "VK_NV_shader_subgroup_partitioned", offered_.contains("VK_NV_shader_subgroup_partitioned")},
          {5301, "descriptorIndexing", v12_.descriptorIndexing},
          {5302, "runtimeDescriptorArray", v12_.runtimeDescriptorArray},
          {5345, "vulkanMemoryModel", v12_.vulkanMemoryModel},
          {5346, "vulkanMemoryModelDeviceScope", v12_.vulkanMemoryModelDeviceScope},
          {5347, "bufferDeviceAddress", v12_.bufferDeviceAddress},
          {5373, "shaderSMBuiltins", sm_builtins_.shaderSMBuiltins},
          {5612, "shaderBufferFloat32AtomicMinMax", atomics2_.shaderBufferFloat32AtomicMinMax},
          {5613, "shaderBufferFloat64AtomicMinMax", atomics2_.shaderBufferFloat64AtomicMinMax},
          {5616, "shaderBufferFloat16AtomicMinMax", atomics2_.shaderBufferFloat16AtomicMinMax},
          {6016, "shaderIntegerDotProduct", dot_.shaderIntegerDotProduct},
          {6017, "shaderIntegerDotProduct", dot_.shaderIntegerDotProduct},
          {6018, "shaderIntegerDotProduct", dot_.shaderIntegerDotProduct},
          {6019, "shaderIntegerDotProduct", dot_.shaderIntegerDotProduct},
          {6033, "shaderBufferFloat32AtomicAdd", atomics_.shaderBufferFloat32AtomicAdd},
          {6034, "shaderBufferFloat64AtomicAdd", atomics_.shaderBufferFloat64AtomicAdd},
          {6095, "shaderBufferFloat16AtomicAdd", atomics2_.shaderBufferFloat16AtomicAdd},
      });
  describe_recent(abilities);

  abilities.spirv_version = vulkan13_ ? 0x10600 : 0x10500;
  abilities.spirv_extensions = spirv_extensions_;
  abilities.traits.subgroup_arithmetic =
      has(Subgroup::eArithmetic) && has(Subgroup::eBallot) && has(Subgroup::eShuffle);
  abilities.traits.subgroup_size_control =
      size_control_.subgroupSizeControl && size_control_.computeFullSubgroups;
  abilities.views_3d_as_2d = flat_views_.image2DViewOf3D && flat_views_.sampler2DViewOf3D;
  if (v10.robustBufferAccess && robust_image_.robustImageAccess) abilities.robustness = Robustness::bounded;
  if (robust2_.robustBufferAccess2 && robust2_.robustImageAccess2) abilities.robustness = Robustness::zero;
}

void Features::describe_recent([[maybe_unused]] shader::Abilities& abilities) const {
#ifdef VK_KHR_cooperative_matrix
  add_capabilities(abilities, {{6022, "cooperativeMatrix", matrix_.cooperativeMatrix}});
#endif
#ifdef VK_KHR_shader_float_controls2
  add_capabilities(abilities, {{5629, "shaderExpectAssume", expect_.shaderExpectAssume},
                               {6026, "shaderSubgroupRotate", rotate_.shaderSubgroupRotate},
                               {6029, "shaderFloatControls2", float_controls2_.shaderFloatControls2}});
#endif
#ifdef VK_NV_cooperative_matrix2
  add_capabilities(
      abilities,
      {
          {5430, "cooperativeMatrixReductions", matrix2_.cooperativeMatrixReductions},
          {5431, "cooperativeMatrixConversions", matrix2_.cooperativeMatrixConversions},
          {5432, "cooperativeMatrixPerElementOperations", matrix2_.cooperativeMatrixPerElementOperations},
          {5433, "cooperativeMatrixTensorAddressing", matrix2_.cooperativeMatrixTensorAddressing},
          {5434, "cooperativeMatrixBlockLoads", matrix2_.cooperativeMatrixBlockLoads},
          {5439, "cooperativeMatrixTensorAddressing", matrix2_.cooperativeMatrixTensorAddressing},
          {6024, "shaderReplicatedComposites", replicated_.shaderReplicatedComposites},
      });
  abilities.traits.matrix2 = shader::compiles_matrix2() && matrix2_.cooperativeMatrixWorkgroupScope &&
                             matrix2_.cooperativeMatrixFlexibleDimensions &&
                             matrix2_.cooperativeMatrixTensorAddressing;
#endif
#ifdef VK_EXT_shader_float8
  add_capabilities(abilities,
                   {
                       {4212, "shaderFloat8", float8_.shaderFloat8},
                       {4213, "shaderFloat8CooperativeMatrix", float8_.shaderFloat8CooperativeMatrix},
                       {5116, "shaderBFloat16Type", bfloat16_.shaderBFloat16Type},
                       {5117, "shaderBFloat16DotProduct", bfloat16_.shaderBFloat16DotProduct},
                       {5118, "shaderBFloat16CooperativeMatrix", bfloat16_.shaderBFloat16CooperativeMatrix},
                   });
#endif
}

}  // namespace opgate::vulkan
