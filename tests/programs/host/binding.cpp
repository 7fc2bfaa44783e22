// The ways to give a shader its memory.
#include <algorithm>
#include <cstring>

#include "tests/programs/host/gather.hpp"

namespace opgate::testing::host {
namespace {

constexpr VkPipelineBindPoint kComputePoint = VK_PIPELINE_BIND_POINT_COMPUTE;
constexpr VkStructureType kWrite = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET;
const GatherOptions kPushed{.layout_flags = VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR};

void plain(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, fault);
  gather.run(gather.written_set());
}

void robust(bool fault) {
  Gpu gpu({.robust = true});
  Gather gather(gpu, fault);
  gather.run(gather.written_set());
}

void robust2(bool fault) {
  VkPhysicalDeviceRobustness2FeaturesEXT features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT,
                                                  nullptr, VK_TRUE};
  Gpu gpu({{VK_EXT_ROBUSTNESS_2_EXTENSION_NAME}, &features, true});
  Gather gather(gpu, fault);
  gather.run(gather.written_set());
}

void copied_set(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, fault);
  VkDescriptorSet right = gather.written_set();
  gather.infos[0].offset = 0;
  VkDescriptorSet set = gather.written_set();
  const VkCopyDescriptorSet copy{VK_STRUCTURE_TYPE_COPY_DESCRIPTOR_SET, nullptr, right, 0, 0, set, 0, 0, 1};
  vkUpdateDescriptorSets(gpu.device, 0, nullptr, 1, &copy);
  gather.run(set);
}

void with_template(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, fault);
  VkDescriptorSet set = gather.empty_set();
  VkDescriptorUpdateTemplate update =
      gather.update_template(VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_DESCRIPTOR_SET);
  vkUpdateDescriptorSetWithTemplate(gpu.device, set, update, gather.infos.data());
  gather.run(set);
}

void pushed(bool fault) {
  Gpu gpu({{VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME}});
  Gather gather(gpu, fault, kPushed);
  const auto push = gpu.load<PFN_vkCmdPushDescriptorSetKHR>("vkCmdPushDescriptorSetKHR");
  VkCommandBuffer commands = gpu.begin();
  gather.bind(commands);
  const auto writes = gather.writes(VK_NULL_HANDLE);
  gather.infos[0].offset = 0;
  push(commands, kComputePoint, gather.layout, 0, writes.size(), writes.data());
  gather.infos[0].offset = kIndexBytes;
  push(commands, kComputePoint, gather.layout, 0, 1, &writes.back());
  gather.dispatch(commands);
  gather.finish(commands);
}

void pushed_template(bool fault) {
  Gpu gpu({{VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME}});
  Gather gather(gpu, fault, kPushed);
  VkCommandBuffer commands = gpu.begin();
  gather.bind(commands);
  gpu.load<PFN_vkCmdPushDescriptorSetWithTemplateKHR>("vkCmdPushDescriptorSetWithTemplateKHR")(
      commands, gather.update_template(VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_PUSH_DESCRIPTORS_KHR),
      gather.layout, 0, gather.infos.data());
  gather.dispatch(commands);
  gather.finish(commands);
}

void maintenance6([[maybe_unused]] bool fault) {
#ifdef VK_KHR_maintenance6
  VkPhysicalDeviceMaintenance6FeaturesKHR features{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_6_FEATURES_KHR, nullptr, VK_TRUE};
  Gpu gpu({{VK_KHR_MAINTENANCE_6_EXTENSION_NAME}, &features});
  Gather gather(gpu, fault);
  VkDescriptorSet right = gather.written_set();
  const std::array constants = gather.constants;
  gather.infos[0].offset = 0;
  gather.constants = {};
  VkCommandBuffer commands = gpu.begin();
  gather.bind(commands, gather.written_set());
  constexpr VkShaderStageFlags kStage = VK_SHADER_STAGE_COMPUTE_BIT;
  const VkBindDescriptorSetsInfoKHR sets{
      VK_STRUCTURE_TYPE_BIND_DESCRIPTOR_SETS_INFO_KHR, nullptr, kStage, gather.layout, 0, 1, &right};
  const VkPushConstantsInfoKHR push{VK_STRUCTURE_TYPE_PUSH_CONSTANTS_INFO_KHR,
                                    nullptr,
                                    gather.layout,
                                    kStage,
                                    0,
                                    sizeof constants,
                                    constants.data()};
  gpu.load<PFN_vkCmdBindDescriptorSets2KHR>("vkCmdBindDescriptorSets2KHR")(commands, &sets);
  gpu.load<PFN_vkCmdPushConstants2KHR>("vkCmdPushConstants2KHR")(commands, &push);
  gather.dispatch(commands);
  gather.finish(commands);
#else
  require(VK_ERROR_EXTENSION_NOT_PRESENT);
#endif
}

void dynamic_offsets(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, fault, {.type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC});
  gather.infos[0].offset = 0;
  VkCommandBuffer commands = gpu.begin();
  gather.bind(commands, gather.written_set(), {kIndexBytes, 2 * kIndexBytes, 0});
  gather.dispatch(commands);
  gather.finish(commands);
}

void uniform(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, fault, {"UNIFORM", VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER});
  gather.run(gather.written_set());
}

void inline_uniform(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, fault, {"UNIFORM", VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK, kIndexBytes});
  VkDescriptorSet set = gather.written_set();
  const VkWriteDescriptorSetInlineUniformBlock block{
      VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET_INLINE_UNIFORM_BLOCK, nullptr, kIndexBytes,
      gather.indices.words + kIndices};
  gather.update({{kWrite, &block, set, 0, 0, kIndexBytes, gather.options.type}});
  gather.run(set);
}

void with_array(bool fault, const char* variant) {
  Gpu gpu({});
  Gather gather(gpu, fault, {.variant = variant, .count = 2});
  VkDescriptorSet set = gather.written_set();
  const VkDescriptorBufferInfo decoy{gather.indices.handle, 0, kIndexBytes};
  gather.update({{kWrite, nullptr, set, 0, 0, 1, gather.options.type, nullptr, &decoy}});
  gather.run(set);
}

/// The results are in the table's buffer. With the fault they overlap the table, which is a race.
void overlapping(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, false);
  gather.infos[1].range = 2 * kIndexBytes;
  gather.infos[2] = {gather.table.handle, fault ? 0 : 2 * kIndexBytes, 2 * kIndexBytes};
  gather.run(gather.written_set());
}

/// A push constant points to a pointer to the indices, which are in a buffer of this size.
void with_addresses(bool fault, VkDeviceSize bytes) {
  constexpr VkBufferUsageFlags kUsage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  Gpu gpu({});
  Gather gather(gpu, fault, {"ADDRESS"});
  const Buffer indices = gpu.buffer(bytes, kUsage);
  const Buffer root = gpu.buffer(16, kUsage);
  std::copy_n(gather.indices.words, 2 * kIndices, indices.words);
  const std::array addresses{gpu.address_of(indices) + kIndexBytes, gpu.address_of(root)};
  std::memcpy(root.words, addresses.data(), 8);
  std::memcpy(&gather.constants[2], &addresses[1], 8);

  // The shader does not use this buffer, so the program may destroy it before it submits.
  const Buffer unused = gpu.temporary_buffer(64, kUsage);
  gpu.address_of(unused);
  VkCommandBuffer commands = gpu.begin();
  gather.bind(commands, gather.written_set());
  gather.dispatch(commands);
  gpu.destroy(unused);
  gather.finish(commands);
}

void texel_buffer(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, fault, {"TEXEL_BUFFER", VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER});
  VkBufferView view = gpu.make(vkCreateBufferView, vkDestroyBufferView,
                               {VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO, nullptr, 0, gather.indices.handle,
                                VK_FORMAT_R32_UINT, kIndexBytes, VK_WHOLE_SIZE});
  VkDescriptorSet set = gather.written_set();
  gather.update({{kWrite, nullptr, set, 0, 0, 1, gather.options.type, nullptr, nullptr, &view}});
  gather.run(set);
}

/// The image has the decoy in its first layers, and the view shows the others. A storage image has 16 x 4
/// texels in a layer. A sampled one has 16 x 1 normalized texels in a layer, and is in a read-only layout.
void with_image(bool fault, bool sampled) {
  Gpu gpu({});
  Gather gather(gpu, fault,
                sampled ? GatherOptions{"SAMPLED_IMAGE", VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER}
                        : GatherOptions{"STORAGE_IMAGE", VK_DESCRIPTOR_TYPE_STORAGE_IMAGE});
  const uint32_t layers = sampled ? 4 : 1;
  const VkImageUsageFlags usage = sampled ? VK_IMAGE_USAGE_SAMPLED_BIT : VK_IMAGE_USAGE_STORAGE_BIT;
  const VkImageCreateInfo info{VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                               nullptr,
                               0,
                               VK_IMAGE_TYPE_2D,
                               sampled ? VK_FORMAT_R8G8B8A8_UNORM : VK_FORMAT_R32_UINT,
                               {16, 4 / layers, 1},
                               1,
                               2 * layers,
                               VK_SAMPLE_COUNT_1_BIT,
                               VK_IMAGE_TILING_OPTIMAL,
                               usage | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
  VkImage image = gpu.make(vkCreateImage, vkDestroyImage, info);
  VkMemoryRequirements needs{};
  vkGetImageMemoryRequirements(gpu.device, image, &needs);
  VkDeviceMemory memory = gpu.allocate(needs, false);
  gpu.at_end([&gpu, memory] { vkFreeMemory(gpu.device, memory, nullptr); });
  require(vkBindImageMemory(gpu.device, image, memory, 0));
  const VkDescriptorImageInfo descriptor{
      gpu.make(vkCreateSampler, vkDestroySampler, {VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO}),
      gpu.make(vkCreateImageView, vkDestroyImageView,
               {VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                nullptr,
                0,
                image,
                sampled ? VK_IMAGE_VIEW_TYPE_2D_ARRAY : VK_IMAGE_VIEW_TYPE_2D,
                info.format,
                {},
                {VK_IMAGE_ASPECT_COLOR_BIT, 0, VK_REMAINING_MIP_LEVELS, layers, layers}}),
      sampled ? VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL : VK_IMAGE_LAYOUT_GENERAL};
  VkDescriptorSet set = gather.written_set();
  gather.update({{kWrite, nullptr, set, 0, 0, 1, gather.options.type, &descriptor}});

  const Buffer upload = gpu.buffer(2 * kIndexBytes, VK_BUFFER_USAGE_TRANSFER_SRC_BIT);
  std::copy_n(gather.indices.words, 2 * kIndices, upload.words);
  VkCommandBuffer commands = gpu.begin();
  const auto change_layout = [&](VkImageLayout from, VkImageLayout to) {
    const VkImageMemoryBarrier change{VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                      nullptr,
                                      VK_ACCESS_MEMORY_WRITE_BIT,
                                      VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
                                      from,
                                      to,
                                      0,
                                      0,
                                      image,
                                      {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 2 * layers}};
    constexpr VkPipelineStageFlags kAll = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    vkCmdPipelineBarrier(commands, kAll, kAll, 0, 0, nullptr, 0, nullptr, 1, &change);
  };
  const VkBufferImageCopy copy{.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 2 * layers},
                               .imageExtent = info.extent};
  change_layout(VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
  vkCmdCopyBufferToImage(commands, upload.handle, image, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, 1, &copy);
  change_layout(VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, descriptor.imageLayout);
  gather.bind(commands, set);
  gather.dispatch(commands);
  gather.finish(commands);
}

/// The layer can't follow this: the command buffer is recorded while the set still points to the decoy.
void updated_after_bind(bool fault) {
  Gpu gpu({});
  if (!gpu.updates_after_bind) require(VK_ERROR_FEATURE_NOT_PRESENT);
  Gather gather(gpu, fault, {.layout_flags = VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT});
  gather.infos[0].offset = 0;
  VkDescriptorSet set = gather.written_set();
  VkCommandBuffer commands = gpu.begin();
  gather.bind(commands, set);
  gather.dispatch(commands);
  gather.infos[0].offset = kIndexBytes;
  gather.update({gather.writes(set).back()});
  gather.finish(commands);
}

/// Nor this.
void descriptor_buffer(bool fault) {
  VkPhysicalDeviceDescriptorBufferFeaturesEXT features{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_FEATURES_EXT,
      nullptr,
      VK_TRUE,
      VK_FALSE,
      VK_FALSE,
      VK_TRUE};
  Gpu gpu({{VK_EXT_DESCRIPTOR_BUFFER_EXTENSION_NAME, VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME}, &features});
  Gather gather(
      gpu, fault,
      {.layout_flags = kPushed.layout_flags | VK_DESCRIPTOR_SET_LAYOUT_CREATE_DESCRIPTOR_BUFFER_BIT_EXT,
       .pipeline_flags = VK_PIPELINE_CREATE_DESCRIPTOR_BUFFER_BIT_EXT});
  VkCommandBuffer commands = gpu.begin();
  gather.bind(commands);
  const auto writes = gather.writes(VK_NULL_HANDLE);
  gpu.load<PFN_vkCmdPushDescriptorSetKHR>("vkCmdPushDescriptorSetKHR")(commands, kComputePoint, gather.layout,
                                                                       0, writes.size(), writes.data());
  gather.dispatch(commands);
  gather.finish(commands);
}

}  // namespace

std::vector<Scenario> binding_scenarios() {
  return {{"plain", plain},
          {"robust", robust},
          {"robust2", robust2},
          {"copied_set", copied_set},
          {"template", with_template},
          {"pushed", pushed},
          {"pushed_template", pushed_template},
          {"maintenance6", maintenance6},
          {"dynamic_offsets", dynamic_offsets},
          {"uniform", uniform},
          {"inline_uniform", inline_uniform},
          {"descriptor_array", [](bool fault) { with_array(fault, "ARRAY"); }},
          {"chosen_descriptor", [](bool fault) { with_array(fault, "CHOSEN"); }},
          {"overlapping", overlapping},
          {"addresses", [](bool fault) { with_addresses(fault, 2 * kIndexBytes); }},
          {"large_addressed_buffer", [](bool fault) { with_addresses(fault, 20 << 20); }},
          {"texel_buffer", texel_buffer},
          {"storage_image", [](bool fault) { with_image(fault, false); }},
          {"sampled_image", [](bool fault) { with_image(fault, true); }},
          {"updated_after_bind", updated_after_bind},
          {"descriptor_buffer", descriptor_buffer}};
}

}  // namespace opgate::testing::host
