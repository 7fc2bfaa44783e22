// Descriptor sets, and all the ways to write them.
#include <bit>
#include <cstring>

#include "backends/capture/layer/device.hpp"

namespace opgate::capture {
namespace {

/// A position in a set. An update that is longer than its binding goes on in the next bindings.
struct Cursor {
  uint32_t binding = 0;
  uint32_t element = 0;  ///< In an inline uniform block, a byte.

  /// Moves to the binding that holds the element. False if that is past the end of the set.
  bool settle(const SetLayout& layout) {
    for (auto next = layout.bindings.lower_bound(binding); next != layout.bindings.end(); ++next) {
      binding = next->first;
      if (element < next->second.count) return true;
      element -= next->second.count;
    }
    return false;
  }
};

template <class T>
T read_unaligned(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

/// `data` is the structure or handle that goes with the type.
Descriptor read_descriptor(const Device& device, VkDescriptorType type, const char* data) {
  Descriptor descriptor{.type = type};
  switch (type) {
    case VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER:
    case VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE:
    case VK_DESCRIPTOR_TYPE_STORAGE_IMAGE: {
      const auto info = read_unaligned<VkDescriptorImageInfo>(data);
      descriptor.null = info.imageView == VK_NULL_HANDLE;
      descriptor.view = device.image_views.find(info.imageView);
      descriptor.layout = info.imageLayout;
      break;
    }
    case VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER:
    case VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER: {
      const auto handle = std::bit_cast<VkBufferView>(read_unaligned<uint64_t>(data));
      descriptor.null = handle == VK_NULL_HANDLE;
      if (const auto view = device.buffer_views.find(handle))
        descriptor = {type, false, view->buffer, view->info.offset, view->info.range, view->info.format};
      break;
    }
    case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER:
    case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER:
    case VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC:
    case VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC: {
      const auto info = read_unaligned<VkDescriptorBufferInfo>(data);
      descriptor = {type, info.buffer == VK_NULL_HANDLE, device.buffers.find(info.buffer), info.offset,
                    info.range};
      break;
    }
    default: break;
  }
  return descriptor;
}

void write_inline_byte(DescriptorSet::Binding& binding, uint32_t offset, char byte) {
  if (binding.inline_bytes.size() <= offset) binding.inline_bytes.resize(offset + 1);
  binding.inline_bytes[offset] = byte;
}

/// A VkWriteDescriptorSet is treated as a template with one entry.
void write_entry(const Device& device, DescriptorSet& set, const VkDescriptorUpdateTemplateEntry& entry,
                 const void* data) {
  if (!set.layout) return;
  const char* first = static_cast<const char*>(data) + entry.offset;
  Cursor cursor{entry.dstBinding, entry.dstArrayElement};
  for (size_t i = 0; i < entry.descriptorCount && cursor.settle(*set.layout); ++i, ++cursor.element) {
    DescriptorSet::Binding& binding = set.bindings[cursor.binding];
    ++binding.version;
    if (entry.descriptorType == VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK) {
      write_inline_byte(binding, cursor.element, first[i]);
    } else {
      binding.elements[cursor.element] =
          read_descriptor(device, entry.descriptorType, first + i * entry.stride);
    }
  }
}

void copy_descriptors(const Device& device, const VkCopyDescriptorSet& copy) {
  const auto from_set = device.sets.find(copy.srcSet);
  const auto to_set = device.sets.find(copy.dstSet);
  if (!from_set || !to_set || !from_set->layout || !to_set->layout) return;
  Cursor from{copy.srcBinding, copy.srcArrayElement};
  Cursor to{copy.dstBinding, copy.dstArrayElement};
  for (uint32_t i = 0;
       i < copy.descriptorCount && from.settle(*from_set->layout) && to.settle(*to_set->layout);
       ++i, ++from.element, ++to.element) {
    const DescriptorSet::Binding& source = from_set->bindings[from.binding];
    DescriptorSet::Binding& target = to_set->bindings[to.binding];
    ++target.version;
    if (from.element < source.inline_bytes.size()) {
      write_inline_byte(target, to.element, source.inline_bytes[from.element]);
    } else if (source.elements.contains(from.element)) {
      target.elements[to.element] = source.elements.at(from.element);
    } else {
      target.elements.erase(to.element);
    }
  }
}

VkResult create_set_layout(VkDevice handle, const VkDescriptorSetLayoutCreateInfo* info,
                           const VkAllocationCallbacks* allocator, VkDescriptorSetLayout* made) {
  Device& device = device_of(handle);
  const VkResult result = device.vk.CreateDescriptorSetLayout(handle, info, allocator, made);
  if (result != VK_SUCCESS) return result;
  const auto* flags = find_in_chain<VkDescriptorSetLayoutBindingFlagsCreateInfo>(
      info->pNext, VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO);
  SetLayout layout;
  for (uint32_t i = 0; i < info->bindingCount; ++i) {
    const VkDescriptorSetLayoutBinding& binding = info->pBindings[i];
    const bool loose = flags != nullptr && i < flags->bindingCount && flags->pBindingFlags[i] != 0;
    layout.bindings[binding.binding] = {binding.descriptorType, binding.descriptorCount, 0, loose};
  }
  for (auto& [number, binding] : layout.bindings) {
    binding.first_dynamic = layout.dynamic_count;
    if (is_dynamic(binding.type)) layout.dynamic_count += binding.count;
  }
  const Lock lock(device.mutex);
  device.set_layouts.add(*made, std::move(layout));
  return result;
}

VkResult allocate_sets(VkDevice handle, const VkDescriptorSetAllocateInfo* info, VkDescriptorSet* made) {
  Device& device = device_of(handle);
  const VkResult result = device.vk.AllocateDescriptorSets(handle, info, made);
  if (result != VK_SUCCESS) return result;
  const Lock lock(device.mutex);
  for (uint32_t i = 0; i < info->descriptorSetCount; ++i) {
    device.sets.add(made[i], {device.set_layouts.find(info->pSetLayouts[i])});
    device.sets_of_pool[info->descriptorPool].insert(made[i]);
  }
  return result;
}

VkResult free_sets(VkDevice handle, VkDescriptorPool pool, uint32_t count, const VkDescriptorSet* sets) {
  Device& device = device_of(handle);
  {
    const Lock lock(device.mutex);
    for (VkDescriptorSet set : std::span(sets, count)) {
      device.sets.remove(set);
      device.sets_of_pool[pool].erase(set);
    }
  }
  return device.vk.FreeDescriptorSets(handle, pool, count, sets);
}

/// The hook that resets or destroys a pool.
template <auto Next, class Result, class Last>
Result empty_descriptor_pool(VkDevice handle, VkDescriptorPool pool, Last last) {
  Device& device = device_of(handle);
  {
    const Lock lock(device.mutex);
    for (VkDescriptorSet set : device.sets_of_pool[pool]) device.sets.remove(set);
    device.sets_of_pool.erase(pool);
  }
  return (device.vk.*Next)(handle, pool, last);
}

void update_sets(VkDevice handle, uint32_t write_count, const VkWriteDescriptorSet* writes,
                 uint32_t copy_count, const VkCopyDescriptorSet* copies) {
  Device& device = device_of(handle);
  device.vk.UpdateDescriptorSets(handle, write_count, writes, copy_count, copies);
  const Lock lock(device.mutex);
  for (const VkWriteDescriptorSet& write : std::span(writes, write_count)) {
    if (const auto set = device.sets.find(write.dstSet)) write_descriptors(device, *set, write);
  }
  for (const VkCopyDescriptorSet& copy : std::span(copies, copy_count)) copy_descriptors(device, copy);
}

VkResult create_template(VkDevice handle, const VkDescriptorUpdateTemplateCreateInfo* info,
                         const VkAllocationCallbacks* allocator, VkDescriptorUpdateTemplate* made) {
  Device& device = device_of(handle);
  const VkResult result = device.vk.CreateDescriptorUpdateTemplate(handle, info, allocator, made);
  if (result != VK_SUCCESS) return result;
  const std::span entries(info->pDescriptorUpdateEntries, info->descriptorUpdateEntryCount);
  const bool pushes = info->templateType != VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_DESCRIPTOR_SET;
  const Lock lock(device.mutex);
  device.templates.add(*made, {{entries.begin(), entries.end()},
                               pushes && info->pipelineBindPoint == VK_PIPELINE_BIND_POINT_COMPUTE});
  return result;
}

void update_with_template(VkDevice handle, VkDescriptorSet set, VkDescriptorUpdateTemplate update,
                          const void* data) {
  Device& device = device_of(handle);
  device.vk.UpdateDescriptorSetWithTemplate(handle, set, update, data);
  const Lock lock(device.mutex);
  const auto target = device.sets.find(set);
  const auto entries = device.templates.find(update);
  if (target && entries) write_descriptors(device, *target, *entries, data);
}

}  // namespace

void write_descriptors(Device& device, DescriptorSet& set, const VkWriteDescriptorSet& write) {
  const auto from = [&](const void* data, size_t stride) {
    write_entry(
        device, set,
        {write.dstBinding, write.dstArrayElement, write.descriptorCount, write.descriptorType, 0, stride},
        data);
  };
  const VkDescriptorType type = write.descriptorType;
  if (type <= VK_DESCRIPTOR_TYPE_STORAGE_IMAGE && type != VK_DESCRIPTOR_TYPE_SAMPLER) {
    from(write.pImageInfo, sizeof(VkDescriptorImageInfo));
  } else if (type == VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER ||
             type == VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER) {
    from(static_cast<const void*>(write.pTexelBufferView), sizeof(uint64_t));
  } else if (type >= VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER && type <= VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC) {
    from(write.pBufferInfo, sizeof(VkDescriptorBufferInfo));
  } else if (type == VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK) {
    const auto* block = find_in_chain<VkWriteDescriptorSetInlineUniformBlock>(
        write.pNext, VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET_INLINE_UNIFORM_BLOCK);
    if (block != nullptr) from(block->pData, 1);
  } else {
    from(&write, 0);  // Only the type is kept.
  }
}

void write_descriptors(Device& device, DescriptorSet& set, const UpdateTemplate& update, const void* data) {
  for (const VkDescriptorUpdateTemplateEntry& entry : update.entries) write_entry(device, set, entry, data);
}

std::vector<Hook> descriptor_hooks() {
  using Next = NextFunctions;
  return {
      OPGATE_HOOK(CreateDescriptorSetLayout, create_set_layout),
      OPGATE_HOOK(DestroyDescriptorSetLayout,
                  forget<&Next::DestroyDescriptorSetLayout, &Device::set_layouts>),
      OPGATE_HOOK(AllocateDescriptorSets, allocate_sets),
      OPGATE_HOOK(FreeDescriptorSets, free_sets),
      OPGATE_HOOK(ResetDescriptorPool, empty_descriptor_pool<&Next::ResetDescriptorPool>),
      OPGATE_HOOK(DestroyDescriptorPool, empty_descriptor_pool<&Next::DestroyDescriptorPool>),
      OPGATE_HOOK(UpdateDescriptorSets, update_sets),
      OPGATE_HOOK(CreateDescriptorUpdateTemplate, create_template),
      OPGATE_HOOK(DestroyDescriptorUpdateTemplate,
                  forget<&Next::DestroyDescriptorUpdateTemplate, &Device::templates>),
      OPGATE_HOOK(UpdateDescriptorSetWithTemplate, update_with_template),
  };
}

}  // namespace opgate::capture
