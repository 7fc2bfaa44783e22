#include "backends/vulkan/pipelines.hpp"

#include <fmt/format.h>

#include "backends/shader/checks.hpp"
#include "backends/shader/compile.hpp"
#include "backends/shader/disk_cache.hpp"
#include "backends/shader/fields.hpp"
#include "backends/shader/for_device.hpp"

namespace opgate::vulkan {
namespace {

constexpr size_t kPipelinesKept = 256;

template <class Container>
std::string_view raw_bytes(const Container& items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(items[0])};
}

/// Specialization constants as the driver takes them.
struct Constants {
  std::vector<vk::SpecializationMapEntry> entries;
  std::vector<std::byte> data;
};

Constants pack_constants(const shader::ShaderInterface& shader, const std::map<uint32_t, Field>& values) {
  Constants constants;
  for (const auto& [id, field] : values) {
    if (!shader.specialization.contains(id)) continue;
    shader::Scalar scalar = shader.specialization.at(id);
    scalar.offset = static_cast<uint32_t>(constants.data.size());
    constants.entries.push_back({id, scalar.offset, scalar.bytes});
    constants.data.resize(scalar.offset + sizeof(uint64_t));
    pack_field(field, scalar, constants.data);
  }
  return constants;
}

}  // namespace

vk::DescriptorType descriptor_type(shader::DescriptorKind kind) {
  using Type = vk::DescriptorType;
  constexpr std::array kTypes{Type::eSampler,      Type::eCombinedImageSampler, Type::eSampledImage,
                              Type::eStorageImage, Type::eUniformBuffer,        Type::eStorageBuffer};
  return kTypes.at(static_cast<size_t>(kind));
}

Pipelines::Pipelines(Gpu& gpu, const vk::raii::Device& device, Robustness robustness)
    : gpu_(gpu),
      device_(device),
      driver_key_(fmt::format("{} {} {} {}", gpu.adapter.info.name, gpu.adapter.info.driver,
                              shader::digest(raw_bytes(gpu.adapter.properties.pipelineCacheUUID)),
                              static_cast<int>(robustness))),
      recent_(kPipelinesKept) {}

std::shared_ptr<const Pipeline> Pipelines::get(const Dispatch::Recorded& dispatch) {
  std::string settings = std::to_string(dispatch.subgroup_size);
  for (const auto& [id, field] : dispatch.specialization) {
    settings += fmt::format(" {}:{}={}", id, name(field.type), field.bits);
  }
  return recent_.get(settings + '\0' + shader::source_key(dispatch.shader),
                     [&] { return create(dispatch, settings); });
}

std::shared_ptr<const Pipeline> Pipelines::create(const Dispatch::Recorded& dispatch,
                                                  const std::string& settings) {
  const shader::Spirv spirv = compile_for(dispatch.shader, gpu_.adapter.abilities);
  auto pipeline = std::make_shared<Pipeline>(Pipeline{.shader = reflect(spirv, dispatch.specialization)});
  const shader::Abilities& abilities = gpu_.adapter.abilities;
  check_features(pipeline->shader, abilities);
  check_shader(pipeline->shader, dispatch, abilities);
  create_layouts(*pipeline);

  const vk::raii::ShaderModule module(device_, vk::ShaderModuleCreateInfo().setCode(spirv.words));
  const Constants constants = pack_constants(pipeline->shader, dispatch.specialization);
  const auto specialization =
      vk::SpecializationInfo().setMapEntries(constants.entries).setData<std::byte>(constants.data);
  const vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup{.requiredSubgroupSize =
                                                                           dispatch.subgroup_size};
  vk::PipelineShaderStageCreateInfo stage{.stage = vk::ShaderStageFlagBits::eCompute,
                                          .module = *module,
                                          .pName = spirv.entry.c_str(),
                                          .pSpecializationInfo = &specialization};
  if (dispatch.subgroup_size != 0 && abilities.traits.subgroup_size_control) {
    stage.pNext = &subgroup;
    if (pipeline->shader.workgroup[0] % dispatch.subgroup_size == 0) {
      stage.flags = vk::PipelineShaderStageCreateFlagBits::eRequireFullSubgroups;
    }
  }
  // A shader that the validation layer rejects must not reach the driver's compiler.
  gpu_.instance.check();
  pipeline->handle = build(
      {.stage = stage, .layout = *pipeline->layout},
      fmt::format("{} {} {} {}", driver_key_, shader::digest(raw_bytes(spirv.words)), spirv.entry, settings));
  gpu_.instance.check();
  ++gpu_.counters.pipelines;
  return pipeline;
}

void Pipelines::create_layouts(Pipeline& pipeline) const {
  constexpr auto kStage = vk::ShaderStageFlagBits::eCompute;
  std::vector<vk::DescriptorSetLayoutBinding> bindings;
  for (const shader::Descriptor& descriptor : pipeline.shader.descriptors) {
    if (descriptor.used)
      bindings.push_back({descriptor.binding, descriptor_type(descriptor.kind), 1, kStage});
  }
  pipeline.set_layout =
      device_.createDescriptorSetLayout(vk::DescriptorSetLayoutCreateInfo().setBindings(bindings));
  const vk::PushConstantRange range{kStage, 0, pipeline.push_bytes()};
  pipeline.layout = device_.createPipelineLayout({.setLayoutCount = 1,
                                                  .pSetLayouts = &*pipeline.set_layout,
                                                  .pushConstantRangeCount = range.size > 0 ? 1U : 0U,
                                                  .pPushConstantRanges = &range});
}

vk::raii::Pipeline Pipelines::build(const vk::ComputePipelineCreateInfo& info, const std::string& key) const {
  const std::string stored = shader::cache_load("pipelines", key).value_or("");
  const vk::raii::PipelineCache cache(
      device_, vk::PipelineCacheCreateInfo{.initialDataSize = stored.size(), .pInitialData = stored.data()});
  vk::raii::Pipeline pipeline(device_, cache, info);
  if (stored.empty()) {
    const std::vector<uint8_t> data = cache.getData();
    if (data.size() > sizeof(vk::PipelineCacheHeaderVersionOne))
      shader::cache_store("pipelines", key, raw_bytes(data));
  }
  return pipeline;
}

}  // namespace opgate::vulkan
