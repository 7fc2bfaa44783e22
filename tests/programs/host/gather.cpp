#include "tests/programs/host/gather.hpp"

#include <cstdio>
#include <filesystem>
#include <fstream>

namespace opgate::testing::host {
namespace {

constexpr uint32_t kOffset = 7;

std::vector<uint32_t> read_shader(const std::string& variant) {
  const auto path =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("gather_" + variant + ".spv");
  std::vector<uint32_t> words(std::filesystem::file_size(path) / sizeof(uint32_t));
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(words.data()), std::ssize(words) * 4);
  return words;
}

}  // namespace

Gather::Gather(Gpu& gpu, bool fault, const GatherOptions& options)
    : gpu(gpu), options(options), code(read_shader(options.variant)) {
  // No buffer has the usage that lets the layer copy from it.
  constexpr VkBufferUsageFlags kStorage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
  indices = gpu.buffer(2 * kIndexBytes, kStorage | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                                            VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT |
                                            VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                                            VK_BUFFER_USAGE_TRANSFER_DST_BIT);
  table = gpu.buffer(8 * kIndexBytes, kStorage);
  results = gpu.buffer(options.workgroups * kIndexBytes, kStorage, !options.on_device);
  gpu.name(VK_OBJECT_TYPE_BUFFER, table.handle, "lookup table");
  set_fault(fault);
  for (uint32_t i = 0; i < 8 * kIndices; ++i) table.words[i] = i * i;
  infos = {{{indices.handle, kIndexBytes, kIndexBytes},
            {table.handle, kIndexBytes, kIndexBytes},
            {results.handle, 0, VK_WHOLE_SIZE}}};
  constants = {kOffset, options.workgroups * kIndices - 1};
  make_layouts();
  make_pipeline();
}

void Gather::make_layouts() {
  constexpr VkShaderStageFlags kCompute = VK_SHADER_STAGE_COMPUTE_BIT;
  const auto rest = options.type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC
                        ? options.type
                        : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
  // They are out of order, and the last is never written or used.
  const std::array<VkDescriptorSetLayoutBinding, 4> bindings{
      {{2, rest, 1, kCompute},
       {1, rest, 1, kCompute},
       {0, options.type, options.count, kCompute},
       {5, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, kCompute}}};
  const std::array<VkDescriptorBindingFlags, 4> flags{0, 0, VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT, 0};
  const VkDescriptorSetLayoutBindingFlagsCreateInfo late{
      VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO, nullptr, flags.size(), flags.data()};
  const bool is_late =
      (options.layout_flags & VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT) != 0;
  set_layout = gpu.make(vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout,
                        {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, is_late ? &late : nullptr,
                         options.layout_flags, bindings.size(), bindings.data()});
  const VkPushConstantRange range{kCompute, 0, sizeof constants};
  layout = gpu.make(vkCreatePipelineLayout, vkDestroyPipelineLayout,
                    {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout, 1, &range});
}

void Gather::make_pipeline() {
  VkShaderModule module = VK_NULL_HANDLE;
  const VkShaderModuleCreateInfo module_info{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                             code.size() * 4, code.data()};
  require(vkCreateShaderModule(gpu.device, &module_info, nullptr, &module));
  const std::array<uint32_t, 2> values{0, kOffset};
  const VkSpecializationMapEntry entry{3, 4, 4};
  const VkSpecializationInfo specialization{1, &entry, sizeof values, values.data()};
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .flags = options.pipeline_flags,
      .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0, VK_SHADER_STAGE_COMPUTE_BIT,
                module, "main", &specialization},
      .layout = layout};
  require(vkCreateComputePipelines(gpu.device, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline));
  vkDestroyShaderModule(gpu.device, module, nullptr);
  gpu.at_end([device = gpu.device, made = pipeline] { vkDestroyPipeline(device, made, nullptr); });
  gpu.name(VK_OBJECT_TYPE_PIPELINE, pipeline, "gather rows");
}

void Gather::set_fault(bool fault) const {
  for (uint32_t i = 0; i < 2 * kIndices; ++i) indices.words[i] = i * 5 % kIndices;
  indices.words[fault ? 2 * kIndices - 1 : kIndices - 1] = kIndices;
}

std::vector<VkWriteDescriptorSet> Gather::writes(VkDescriptorSet set) const {
  const bool is_buffer = options.type >= VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER &&
                         options.type <= VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC;
  const auto rest = options.type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC
                        ? options.type
                        : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
  // One write covers bindings 1 and 2.
  std::vector<VkWriteDescriptorSet> list{
      {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set, 1, 0, 2, rest, nullptr, &infos[1]}};
  if (is_buffer && options.variant != "ADDRESS")
    list.push_back({VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set, 0, options.count - 1, 1,
                    options.type, nullptr, infos.data()});
  return list;
}

VkDescriptorSet Gather::empty_set() {
  const std::array<VkDescriptorPoolSize, 2> sizes{
      {{options.type, options.count + 4}, {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 4}}};
  const VkDescriptorPoolInlineUniformBlockCreateInfo blocks{
      VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_INLINE_UNIFORM_BLOCK_CREATE_INFO, nullptr, 1};
  VkDescriptorPool pool =
      gpu.make(vkCreateDescriptorPool, vkDestroyDescriptorPool,
               {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, &blocks,
                VK_DESCRIPTOR_POOL_CREATE_UPDATE_AFTER_BIND_BIT, 1, sizes.size(), sizes.data()});
  const VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, pool, 1,
                                         &set_layout};
  VkDescriptorSet set = VK_NULL_HANDLE;
  require(vkAllocateDescriptorSets(gpu.device, &info, &set));
  return set;
}

VkDescriptorSet Gather::written_set() {
  VkDescriptorSet set = empty_set();
  update(writes(set));
  return set;
}

void Gather::update(const std::vector<VkWriteDescriptorSet>& list) const {
  vkUpdateDescriptorSets(gpu.device, list.size(), list.data(), 0, nullptr);
}

VkDescriptorUpdateTemplate Gather::update_template(VkDescriptorUpdateTemplateType type) {
  std::array<VkDescriptorUpdateTemplateEntry, 3> entries{};
  for (uint32_t i = 0; i < entries.size(); ++i)
    entries[i] = {i, 0, 1, options.type, i * sizeof infos[0], sizeof infos[0]};
  return gpu.make(vkCreateDescriptorUpdateTemplate, vkDestroyDescriptorUpdateTemplate,
                  {VK_STRUCTURE_TYPE_DESCRIPTOR_UPDATE_TEMPLATE_CREATE_INFO, nullptr, 0, entries.size(),
                   entries.data(), type, set_layout, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0});
}

void Gather::bind(VkCommandBuffer commands, VkDescriptorSet set, const std::vector<uint32_t>& offsets) const {
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 4, sizeof constants - 4, &constants[1]);
  vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, 4, constants.data());
  if (set != VK_NULL_HANDLE)
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, offsets.size(),
                            offsets.data());
}

void Gather::dispatch(VkCommandBuffer commands) const {
  vkCmdDispatch(commands, options.workgroups, 1, 1);
  full_barrier(commands);
}

void Gather::finish(VkCommandBuffer commands) const {
  require(vkEndCommandBuffer(commands));
  gpu.run({commands});
  print();
}

void Gather::run(VkDescriptorSet set) const {
  VkCommandBuffer commands = gpu.begin(VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
  bind(commands, set);
  dispatch(commands);
  finish(commands);
}

void Gather::print() const {
  if (results.words == nullptr) return;
  uint32_t sum = 0;
  for (uint32_t i = 0; i + 1 < options.workgroups * kIndices; ++i) sum = sum * 31 + results.words[i];
  std::printf("results %08x\n", sum);
  std::fflush(stdout);
}

}  // namespace opgate::testing::host
