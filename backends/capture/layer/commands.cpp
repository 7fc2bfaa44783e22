// Command buffers, and the commands that set their compute state or dispatch.
#include <algorithm>
#include <cstring>

#include "backends/capture/layer/snapshot.hpp"

namespace opgate::capture {
namespace {

using Contents = CommandBuffer::Contents;

/// Calls `change(device, contents)` under the device's mutex, and returns the next layer's functions.
template <class Change>
const NextFunctions& note_command(VkCommandBuffer handle, const Change& change) {
  Device& device = device_of(handle);
  const Lock lock(device.mutex);
  if (const auto commands = device.command_buffers.find(handle)) change(device, commands->contents);
  return device.vk;
}

bool has_compute(VkShaderStageFlags stages) { return (stages & VK_SHADER_STAGE_COMPUTE_BIT) != 0; }

VkResult create_command_pool(VkDevice handle, const VkCommandPoolCreateInfo* info,
                             const VkAllocationCallbacks* allocator, VkCommandPool* made) {
  Device& device = device_of(handle);
  const VkResult result = device.vk.CreateCommandPool(handle, info, allocator, made);
  const Lock lock(device.mutex);
  if (result == VK_SUCCESS)
    device.command_pools.add(*made, {(info->flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT) != 0});
  return result;
}

VkResult reset_command_pool(VkDevice handle, VkCommandPool pool, VkCommandPoolResetFlags flags) {
  Device& device = device_of(handle);
  const VkResult result = device.vk.ResetCommandPool(handle, pool, flags);
  const Lock lock(device.mutex);
  if (const auto record = device.command_pools.find(pool)) {
    for (VkCommandBuffer member : record->members) device.command_buffers.find(member)->contents = {};
  }
  return result;
}

void destroy_command_pool(VkDevice handle, VkCommandPool pool, const VkAllocationCallbacks* allocator) {
  Device& device = device_of(handle);
  {
    const Lock lock(device.mutex);
    if (const auto record = device.command_pools.remove(pool)) {
      for (VkCommandBuffer member : record->members) device.command_buffers.remove(member);
    }
  }
  device.vk.DestroyCommandPool(handle, pool, allocator);
}

VkResult allocate_command_buffers(VkDevice handle, const VkCommandBufferAllocateInfo* info,
                                  VkCommandBuffer* made) {
  Device& device = device_of(handle);
  const VkResult result = device.vk.AllocateCommandBuffers(handle, info, made);
  const Lock lock(device.mutex);
  const auto pool = device.command_pools.find(info->commandPool);
  if (result != VK_SUCCESS || !pool) return result;
  for (VkCommandBuffer member : std::span(made, info->commandBufferCount)) {
    device.command_buffers.add(member, {pool->is_protected});
    pool->members.insert(member);
  }
  return result;
}

void free_command_buffers(VkDevice handle, VkCommandPool pool, uint32_t count,
                          const VkCommandBuffer* members) {
  Device& device = device_of(handle);
  {
    const Lock lock(device.mutex);
    const auto record = device.command_pools.find(pool);
    for (VkCommandBuffer member : std::span(members, count)) {
      if (record && record->members.erase(member) != 0) device.command_buffers.remove(member);
    }
  }
  device.vk.FreeCommandBuffers(handle, pool, count, members);
}

/// The hook that begins or resets a command buffer.
template <auto Next, class Last>
VkResult clear_commands(VkCommandBuffer handle, Last last) {
  const VkResult result = (device_of(handle).vk.*Next)(handle, last);
  note_command(handle, [](Device&, Contents& contents) { contents = {}; });
  return result;
}

void execute_commands(VkCommandBuffer handle, uint32_t count, const VkCommandBuffer* secondaries) {
  note_command(handle, [&](Device& device, Contents& contents) {
    for (VkCommandBuffer each : std::span(secondaries, count)) {
      const auto secondary = device.command_buffers.find(each);
      if (!secondary) continue;
      contents.counts.add(secondary->contents.counts);
      for (const std::shared_ptr<Snapshot>& snapshot : secondary->contents.snapshots) {
        if (contents.conditional) {
          contents.counts.skip(Skip::conditional);
        } else {
          contents.snapshots.push_back(snapshot);
        }
      }
    }
  }).CmdExecuteCommands(handle, count, secondaries);
}

void bind_pipeline(VkCommandBuffer handle, VkPipelineBindPoint point, VkPipeline pipeline) {
  note_command(handle, [&](Device& device, Contents& contents) {
    if (point == VK_PIPELINE_BIND_POINT_COMPUTE) contents.pipeline = device.pipelines.find(pipeline);
  }).CmdBindPipeline(handle, point, pipeline);
}

void bind_shaders(VkCommandBuffer handle, uint32_t count, const VkShaderStageFlagBits* stages,
                  const void* shaders) {
  note_command(handle, [&](Device&, Contents& contents) {
    if (std::any_of(stages, stages + count, has_compute))
      contents.pipeline = std::make_shared<Pipeline>(Pipeline{.unfollowed = Skip::shader_objects});
  }).CmdBindShadersEXT(handle, count, stages, shaders);
}

void note_sets(const Device& device, Contents& contents, uint32_t first,
               std::span<const VkDescriptorSet> sets, std::span<const uint32_t> offsets) {
  for (VkDescriptorSet handle : sets) {
    const auto set = device.sets.find(handle);
    const auto own =
        offsets.first(std::min<size_t>(set && set->layout ? set->layout->dynamic_count : 0, offsets.size()));
    contents.sets[first++] = {set, {own.begin(), own.end()}};
    offsets = offsets.subspan(own.size());
  }
}

void bind_sets(VkCommandBuffer handle, VkPipelineBindPoint point, VkPipelineLayout layout, uint32_t first,
               uint32_t count, const VkDescriptorSet* sets, uint32_t offset_count, const uint32_t* offsets) {
  note_command(handle, [&](Device& device, Contents& contents) {
    if (point == VK_PIPELINE_BIND_POINT_COMPUTE)
      note_sets(device, contents, first, {sets, count}, {offsets, offset_count});
  }).CmdBindDescriptorSets(handle, point, layout, first, count, sets, offset_count, offsets);
}

void bind_sets2(VkCommandBuffer handle, const newer::BindDescriptorSetsInfo* info) {
  note_command(handle, [&](Device& device, Contents& contents) {
    if (has_compute(info->stages))
      note_sets(device, contents, info->first_set, {info->sets, info->set_count},
                {info->offsets, info->offset_count});
  }).CmdBindDescriptorSets2(handle, info);
}

void note_constants(Contents& contents, VkShaderStageFlags stages, uint32_t offset, uint32_t size,
                    const void* values) {
  if (!has_compute(stages)) return;
  std::string& bytes = contents.push_constants;
  bytes.resize(std::max<size_t>(bytes.size(), size_t{offset} + size));
  std::memcpy(&bytes[offset], values, size);
}

void push_constants(VkCommandBuffer handle, VkPipelineLayout layout, VkShaderStageFlags stages,
                    uint32_t offset, uint32_t size, const void* values) {
  note_command(handle, [&](Device&, Contents& contents) {
    note_constants(contents, stages, offset, size, values);
  }).CmdPushConstants(handle, layout, stages, offset, size, values);
}

void push_constants2(VkCommandBuffer handle, const newer::PushConstantsInfo* info) {
  note_command(handle, [&](Device&, Contents& contents) {
    note_constants(contents, info->stages, info->offset, info->size, info->values);
  }).CmdPushConstants2(handle, info);
}

/// The set that push descriptors write to. It keeps what was pushed before, which a program may rely on if
/// the layouts are compatible.
DescriptorSet& pushed_set(const Device& device, Contents& contents, VkPipelineLayout layout,
                          uint32_t number) {
  CommandBuffer::BoundSet& bound = contents.sets[number];
  if (!bound.pushed) bound = {std::make_shared<DescriptorSet>(), {}, true};
  const auto record = device.pipeline_layouts.find(layout);
  bound.set->layout = record && number < record->sets.size() ? record->sets[number] : nullptr;
  return *bound.set;
}

void note_pushes(Device& device, Contents& contents, VkPipelineLayout layout, uint32_t number,
                 std::span<const VkWriteDescriptorSet> writes) {
  DescriptorSet& set = pushed_set(device, contents, layout, number);
  for (const VkWriteDescriptorSet& write : writes) write_descriptors(device, set, write);
}

void push_set(VkCommandBuffer handle, VkPipelineBindPoint point, VkPipelineLayout layout, uint32_t set,
              uint32_t count, const VkWriteDescriptorSet* writes) {
  note_command(handle, [&](Device& device, Contents& contents) {
    if (point == VK_PIPELINE_BIND_POINT_COMPUTE) note_pushes(device, contents, layout, set, {writes, count});
  }).CmdPushDescriptorSetKHR(handle, point, layout, set, count, writes);
}

void push_set2(VkCommandBuffer handle, const newer::PushDescriptorSetInfo* info) {
  note_command(handle, [&](Device& device, Contents& contents) {
    if (has_compute(info->stages))
      note_pushes(device, contents, info->layout, info->set, {info->writes, info->write_count});
  }).CmdPushDescriptorSet2(handle, info);
}

const NextFunctions& note_template_push(VkCommandBuffer handle, const newer::PushWithTemplateInfo& info) {
  return note_command(handle, [&](Device& device, Contents& contents) {
    const auto update = device.templates.find(info.update_template);
    if (update && update->for_compute)
      write_descriptors(device, pushed_set(device, contents, info.layout, info.set), *update, info.data);
  });
}

void push_with_template(VkCommandBuffer handle, VkDescriptorUpdateTemplate update, VkPipelineLayout layout,
                        uint32_t set, const void* data) {
  note_template_push(handle, {0, nullptr, update, layout, set, data})
      .CmdPushDescriptorSetWithTemplateKHR(handle, update, layout, set, data);
}

void push_with_template2(VkCommandBuffer handle, const newer::PushWithTemplateInfo* info) {
  note_template_push(handle, *info).CmdPushDescriptorSetWithTemplate2(handle, info);
}

void begin_conditional(VkCommandBuffer handle, const VkConditionalRenderingBeginInfoEXT* info) {
  note_command(handle, [](Device&, Contents& contents) {
    contents.conditional = true;
  }).CmdBeginConditionalRenderingEXT(handle, info);
}

void end_conditional(VkCommandBuffer handle) {
  note_command(handle, [](Device&, Contents& contents) {
    contents.conditional = false;
  }).CmdEndConditionalRenderingEXT(handle);
}

/// The layer can't know how many dispatches these commands make, so they count as one.
template <auto Next>
void execute_generated(VkCommandBuffer handle, VkBool32 preprocessed, const void* info) {
  const NextFunctions& next = note_command(handle, [](Device&, Contents& contents) {
    ++contents.counts.all;
    contents.counts.skip(Skip::generated_commands);
  });
  (next.*Next)(handle, preprocessed, info);
}

const NextFunctions& note_dispatch(VkCommandBuffer handle, const Grid& grid) {
  return note_command(handle, [&](Device& device, Contents& contents) {
    ++contents.counts.all;
    if (const std::optional<Skip> reason = add_snapshot(device, handle, grid)) contents.counts.skip(*reason);
  });
}

void dispatch(VkCommandBuffer handle, uint32_t x, uint32_t y, uint32_t z) {
  note_dispatch(handle, {.count = {x, y, z}}).CmdDispatch(handle, x, y, z);
}

void dispatch_base(VkCommandBuffer handle, uint32_t base_x, uint32_t base_y, uint32_t base_z, uint32_t x,
                   uint32_t y, uint32_t z) {
  note_dispatch(handle, {{base_x, base_y, base_z}, {x, y, z}})
      .CmdDispatchBase(handle, base_x, base_y, base_z, x, y, z);
}

void dispatch_indirect(VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset) {
  note_dispatch(handle, {.indirect = buffer, .indirect_offset = offset})
      .CmdDispatchIndirect(handle, buffer, offset);
}

}  // namespace

std::vector<Hook> command_hooks() {
  using Next = NextFunctions;
  return {
      OPGATE_HOOK(CreateCommandPool, create_command_pool),
      OPGATE_HOOK(ResetCommandPool, reset_command_pool),
      OPGATE_HOOK(DestroyCommandPool, destroy_command_pool),
      OPGATE_HOOK(AllocateCommandBuffers, allocate_command_buffers),
      OPGATE_HOOK(FreeCommandBuffers, free_command_buffers),
      OPGATE_HOOK(BeginCommandBuffer, clear_commands<&Next::BeginCommandBuffer>),
      OPGATE_HOOK(ResetCommandBuffer, clear_commands<&Next::ResetCommandBuffer>),
      OPGATE_HOOK(CmdExecuteCommands, execute_commands),
      OPGATE_HOOK(CmdBindPipeline, bind_pipeline),
      OPGATE_HOOK(CmdBindShadersEXT, bind_shaders),
      OPGATE_HOOK(CmdBindDescriptorSets, bind_sets),
      OPGATE_HOOK(CmdBindDescriptorSets2, bind_sets2),
      OPGATE_HOOK(CmdPushConstants, push_constants),
      OPGATE_HOOK(CmdPushConstants2, push_constants2),
      OPGATE_HOOK(CmdPushDescriptorSetKHR, push_set),
      OPGATE_HOOK(CmdPushDescriptorSet2, push_set2),
      OPGATE_HOOK(CmdPushDescriptorSetWithTemplateKHR, push_with_template),
      OPGATE_HOOK(CmdPushDescriptorSetWithTemplate2, push_with_template2),
      OPGATE_HOOK(CmdBeginConditionalRenderingEXT, begin_conditional),
      OPGATE_HOOK(CmdEndConditionalRenderingEXT, end_conditional),
      OPGATE_HOOK(CmdExecuteGeneratedCommandsEXT, execute_generated<&Next::CmdExecuteGeneratedCommandsEXT>),
      OPGATE_HOOK(CmdExecuteGeneratedCommandsNV, execute_generated<&Next::CmdExecuteGeneratedCommandsNV>),
      OPGATE_HOOK(CmdDispatch, dispatch),
      OPGATE_HOOK(CmdDispatchBase, dispatch_base),
      OPGATE_HOOK(CmdDispatchIndirect, dispatch_indirect),
  };
}

}  // namespace opgate::capture
