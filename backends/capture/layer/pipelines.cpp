// Shader modules, pipeline layouts and compute pipelines.
#include <algorithm>
#include <cstdio>
#include <cstring>

#include "backends/capture/layer/device.hpp"

namespace opgate::capture {
namespace {

ShaderModule module_from(const VkShaderModuleCreateInfo& info) {
  const std::span words(info.pCode, info.codeSize / sizeof(uint32_t));
  return {.words = {words.begin(), words.end()}};
}

VkResult create_module(VkDevice handle, const VkShaderModuleCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkShaderModule* made) {
  Device& device = device_of(handle);
  const VkResult result = device.vk.CreateShaderModule(handle, info, allocator, made);
  const Lock lock(device.mutex);
  if (result == VK_SUCCESS) device.modules.add(*made, module_from(*info));
  return result;
}

VkResult create_pipeline_layout(VkDevice handle, const VkPipelineLayoutCreateInfo* info,
                                const VkAllocationCallbacks* allocator, VkPipelineLayout* made) {
  Device& device = device_of(handle);
  const VkResult result = device.vk.CreatePipelineLayout(handle, info, allocator, made);
  if (result != VK_SUCCESS) return result;
  const Lock lock(device.mutex);
  PipelineLayout& layout = device.pipeline_layouts.add(*made, {});
  for (VkDescriptorSetLayout set : std::span(info->pSetLayouts, info->setLayoutCount))
    layout.sets.push_back(device.set_layouts.find(set));
  for (const VkPushConstantRange& range :
       std::span(info->pPushConstantRanges, info->pushConstantRangeCount)) {
    if ((range.stageFlags & VK_SHADER_STAGE_COMPUTE_BIT) != 0) layout.push_bytes = range.offset + range.size;
  }
  return result;
}

std::vector<SavedConstant> constants_of(const VkSpecializationInfo* info) {
  std::vector<SavedConstant> constants;
  if (info == nullptr) return constants;
  for (const VkSpecializationMapEntry& entry : std::span(info->pMapEntries, info->mapEntryCount)) {
    if (entry.size > sizeof(uint64_t) || entry.offset + entry.size > info->dataSize) continue;
    SavedConstant& constant = constants.emplace_back(SavedConstant{entry.constantID});
    std::memcpy(&constant.bits, static_cast<const char*>(info->pData) + entry.offset, entry.size);
  }
  return constants;
}

Robustness robustness_of(const Device& device, const VkComputePipelineCreateInfo& info) {
  constexpr auto kType = VK_STRUCTURE_TYPE_PIPELINE_ROBUSTNESS_CREATE_INFO_EXT;
  const auto* asked = find_in_chain<VkPipelineRobustnessCreateInfoEXT>(info.stage.pNext, kType);
  if (asked == nullptr) asked = find_in_chain<VkPipelineRobustnessCreateInfoEXT>(info.pNext, kType);
  if (asked == nullptr) return device.robustness;
  // For buffers and for images, the behaviours are: the device's default, none, robust, and robust 2.
  const auto choose = [](uint32_t behaviour, Robust fallback) {
    return behaviour >= 1 && behaviour <= 3 ? static_cast<Robust>(behaviour - 1) : fallback;
  };
  return {choose(asked->storageBuffers, device.robustness.storage),
          choose(asked->uniformBuffers, device.robustness.uniform),
          choose(asked->images, device.robustness.images)};
}

std::shared_ptr<const ShaderModule> module_of(const Device& device,
                                              const VkPipelineShaderStageCreateInfo& stage) {
  const auto* inline_code =
      find_in_chain<VkShaderModuleCreateInfo>(stage.pNext, VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
  if (stage.module != VK_NULL_HANDLE || inline_code == nullptr) return device.modules.find(stage.module);
  const auto module = std::make_shared<ShaderModule>(module_from(*inline_code));
  const auto* name = find_in_chain<VkDebugUtilsObjectNameInfoEXT>(
      stage.pNext, VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT);
  if (name != nullptr && name->pObjectName != nullptr) module->name = name->pObjectName;
  return module;
}

Pipeline pipeline_from(const Device& device, const VkComputePipelineCreateInfo& info) {
  constexpr uint32_t kSpirvMagic = 0x07230203;
  const auto* wide = find_in_chain<newer::Flags2>(info.pNext, newer::kPipelineFlags2Type);
  const uint64_t flags = wide != nullptr ? wide->flags : info.flags;
  if ((flags & (VK_PIPELINE_CREATE_DESCRIPTOR_BUFFER_BIT_EXT | newer::kDescriptorHeapFlag)) != 0)
    return {.unfollowed = Skip::descriptor_buffers};
  const auto* required = find_in_chain<VkPipelineShaderStageRequiredSubgroupSizeCreateInfo>(
      info.stage.pNext, VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO);
  Pipeline pipeline{
      .module = module_of(device, info.stage),
      .layout = device.pipeline_layouts.find(info.layout),
      .entry = info.stage.pName,
      .specialization = constants_of(info.stage.pSpecializationInfo),
      .subgroup_size = required != nullptr ? required->requiredSubgroupSize : device.subgroup_size,
      .robustness = robustness_of(device, info)};
  if (!pipeline.layout || !pipeline.module || pipeline.module->words.empty() ||
      pipeline.module->words[0] != kSpirvMagic)
    pipeline.unfollowed = Skip::no_spirv;
  return pipeline;
}

VkResult create_pipelines(VkDevice handle, VkPipelineCache cache, uint32_t count,
                          const VkComputePipelineCreateInfo* infos, const VkAllocationCallbacks* allocator,
                          VkPipeline* made) {
  Device& device = device_of(handle);
  const VkResult result = device.vk.CreateComputePipelines(handle, cache, count, infos, allocator, made);
  const Lock lock(device.mutex);
  // Some may be made even if the call fails. The others are null.
  for (uint32_t i = 0; i < count; ++i) {
    if (made[i] != VK_NULL_HANDLE) device.pipelines.add(made[i], pipeline_from(device, infos[i]));
  }
  return result;
}

}  // namespace

void Pipeline::identify() {
  if (identity) return;
  const std::span words(module->words);
  const uint64_t code =
      hash_bytes(hash_bytes(0, {reinterpret_cast<const char*>(words.data()), words.size_bytes()}), entry);
  uint64_t hash = hash_word(code, subgroup_size);
  for (const Robust robust : {robustness.storage, robustness.uniform, robustness.images})
    hash = hash_word(hash, static_cast<uint64_t>(robust));
  for (const SavedConstant& constant : specialization)
    hash = hash_word(hash_word(hash, constant.id), constant.bits);
  identity = {read_shader_facts(words, entry), code, hash};
}

std::vector<std::string> Pipeline::names() const {
  std::array<char, 16> hashed{};
  std::snprintf(hashed.data(), hashed.size(), "shader-%08x", static_cast<uint32_t>(identity->code_hash));
  std::vector<std::string> known{name, module->name, identity->facts.source_file, hashed.data()};
  std::erase(known, "");
  return known;
}

std::vector<Hook> pipeline_hooks() {
  using Next = NextFunctions;
  return {
      OPGATE_HOOK(CreateShaderModule, create_module),
      OPGATE_HOOK(DestroyShaderModule, forget<&Next::DestroyShaderModule, &Device::modules>),
      OPGATE_HOOK(CreatePipelineLayout, create_pipeline_layout),
      OPGATE_HOOK(DestroyPipelineLayout, forget<&Next::DestroyPipelineLayout, &Device::pipeline_layouts>),
      OPGATE_HOOK(CreateComputePipelines, create_pipelines),
      OPGATE_HOOK(DestroyPipeline, forget<&Next::DestroyPipeline, &Device::pipelines>),
  };
}

}  // namespace opgate::capture
