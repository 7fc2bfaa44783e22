// Memory, buffers, images, their views, and the names of objects.
#include <bit>

#include "backends/capture/layer/device.hpp"
#include "backends/capture/texel_formats.hpp"

namespace opgate::capture {
namespace {

/// The program's VkBufferCreateInfo, with the usage that lets the layer copy from the buffer.
class CopyableBuffer {
 public:
  explicit CopyableBuffer(const VkBufferCreateInfo& original) : info(original) {
    constexpr uint64_t kReadByDispatches =
        VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT |
        VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
        VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    const auto* wide = find_in_chain<newer::Flags2>(info.pNext, newer::kBufferUsage2Type);
    const uint64_t usage = wide != nullptr ? wide->flags : info.usage;
    if ((info.flags & VK_BUFFER_CREATE_PROTECTED_BIT) != 0) return;
    copyable = (usage & VK_BUFFER_USAGE_TRANSFER_SRC_BIT) != 0;
    // The program's chain is constant, so only its first structure can be replaced.
    if (copyable || (usage & kReadByDispatches) == 0 || (wide != nullptr && wide != info.pNext)) return;
    copyable = true;
    info.usage |= VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
    if (wide == nullptr) return;
    wide_usage_ = {wide->type, wide->next, usage | VK_BUFFER_USAGE_TRANSFER_SRC_BIT};
    info.pNext = &wide_usage_;
  }
  CopyableBuffer(const CopyableBuffer&) = delete;
  CopyableBuffer& operator=(const CopyableBuffer&) = delete;

  VkBufferCreateInfo info;
  bool copyable = false;

 private:
  newer::Flags2 wide_usage_{};
};

/// The program's VkImageCreateInfo, with the usage that lets the layer copy from the image, if that is
/// harmless.
VkImageCreateInfo copyable_image(const Device& device, const VkImageCreateInfo& original) {
  // An imageless framebuffer must repeat the exact usage of its attachments, and so must the importer of an
  // image.
  constexpr VkImageUsageFlags kAttachment =
      VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT;
  const bool is_external =
      find_in_chain<VkBaseInStructure>(original.pNext, VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO) !=
          nullptr ||
      find_in_chain<VkBaseInStructure>(original.pNext, VK_STRUCTURE_TYPE_IMAGE_SWAPCHAIN_CREATE_INFO_KHR) !=
          nullptr;
  if ((original.usage & (VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT)) == 0 ||
      (original.usage & kAttachment) != 0 || is_external || original.tiling > VK_IMAGE_TILING_LINEAR ||
      find_texel_format(original.format) == nullptr) {
    return original;
  }
  VkImageCreateInfo info = original;
  info.usage |= VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
  VkImageFormatProperties limits{};
  const VkResult supported = device.image_format_properties(device.physical, info.format, info.imageType,
                                                            info.tiling, info.usage, info.flags, &limits);
  return supported == VK_SUCCESS ? info : original;
}

VkResult allocate_memory(VkDevice handle, const VkMemoryAllocateInfo* info,
                         const VkAllocationCallbacks* allocator, VkDeviceMemory* made) {
  Device& device = device_of(handle);
  const VkResult result = device.vk.AllocateMemory(handle, info, allocator, made);
  if (result != VK_SUCCESS) return result;
  const auto* import =
      find_in_chain<VkBaseInStructure>(info->pNext, VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT);
  const Lock lock(device.mutex);
  device.allocations.add(*made, {.imported = import != nullptr});
  return result;
}

/// The hook that destroys an object once no copy of the layer's reads it any more.
template <auto Next, auto Table, class Handle>
void destroy_when_unused(VkDevice handle, Handle object, const VkAllocationCallbacks* allocator) {
  Device& device = device_of(handle);
  std::shared_ptr<Lifetime> lifetime;  // It outlives the lock.
  const Lock lock(device.mutex);
  const auto record = (device.*Table).remove(object);
  lifetime = record ? record->lifetime : std::make_shared<Lifetime>();
  const auto callbacks = allocator != nullptr ? std::optional(*allocator) : std::nullopt;
  lifetime->destroy = [=, next = device.vk.*Next] {
    next(handle, object, callbacks ? &*callbacks : nullptr);
  };
}

VkResult create_buffer(VkDevice handle, const VkBufferCreateInfo* info,
                       const VkAllocationCallbacks* allocator, VkBuffer* made) {
  Device& device = device_of(handle);
  const CopyableBuffer changed(*info);
  const VkResult result = device.vk.CreateBuffer(handle, &changed.info, allocator, made);
  if (result != VK_SUCCESS) return result;
  const bool sparse = (info->flags & VK_BUFFER_CREATE_SPARSE_BINDING_BIT) != 0;
  const Lock lock(device.mutex);
  device.buffers.add(*made, {{.copyable = changed.copyable, .sparse = sparse}, *made, info->size});
  return result;
}

void get_buffer_requirements(VkDevice handle, const VkDeviceBufferMemoryRequirements* info,
                             VkMemoryRequirements2* out) {
  const CopyableBuffer changed(*info->pCreateInfo);
  const VkDeviceBufferMemoryRequirements question{info->sType, info->pNext, &changed.info};
  device_of(handle).vk.GetDeviceBufferMemoryRequirements(handle, &question, out);
}

VkResult create_image(VkDevice handle, const VkImageCreateInfo* info, const VkAllocationCallbacks* allocator,
                      VkImage* made) {
  Device& device = device_of(handle);
  const VkImageCreateInfo changed = copyable_image(device, *info);
  const VkResult result = device.vk.CreateImage(handle, &changed, allocator, made);
  if (result != VK_SUCCESS) return result;
  const bool copyable = (changed.usage & VK_IMAGE_USAGE_TRANSFER_SRC_BIT) != 0 &&
                        (info->flags & VK_IMAGE_CREATE_PROTECTED_BIT) == 0;
  const bool sparse = (info->flags & VK_IMAGE_CREATE_SPARSE_BINDING_BIT) != 0;
  const Lock lock(device.mutex);
  device.images.add(*made, {{.copyable = copyable, .sparse = sparse}, *made, changed});
  return result;
}

void get_image_requirements(VkDevice handle, const VkDeviceImageMemoryRequirements* info,
                            VkMemoryRequirements2* out) {
  const Device& device = device_of(handle);
  const VkImageCreateInfo changed = copyable_image(device, *info->pCreateInfo);
  const VkDeviceImageMemoryRequirements question{info->sType, info->pNext, &changed, info->planeAspect};
  device.vk.GetDeviceImageMemoryRequirements(handle, &question, out);
}

void note_memory(Device& device, const std::shared_ptr<Bindable>& resource, VkDeviceMemory memory,
                 VkDeviceSize offset) {
  if (!resource) return;
  resource->memory = device.allocations.find(memory);
  resource->memory_offset = offset;
}

template <auto Next, auto Table, class Handle>
VkResult bind_memory(VkDevice handle, Handle object, VkDeviceMemory memory, VkDeviceSize offset) {
  Device& device = device_of(handle);
  const VkResult result = (device.vk.*Next)(handle, object, memory, offset);
  const Lock lock(device.mutex);
  if (result == VK_SUCCESS) note_memory(device, (device.*Table).find(object), memory, offset);
  return result;
}

template <auto Next, auto Table, auto Object, class Info>
VkResult bind_memories(VkDevice handle, uint32_t count, const Info* infos) {
  Device& device = device_of(handle);
  const VkResult result = (device.vk.*Next)(handle, count, infos);
  if (result != VK_SUCCESS) return result;
  const Lock lock(device.mutex);
  for (const Info& info : std::span(infos, count))
    note_memory(device, (device.*Table).find(info.*Object), info.memory, info.memoryOffset);
  return result;
}

VkDeviceAddress get_buffer_address(VkDevice handle, const VkBufferDeviceAddressInfo* info) {
  Device& device = device_of(handle);
  const VkDeviceAddress address = device.vk.GetBufferDeviceAddress(handle, info);
  const Lock lock(device.mutex);
  if (const auto buffer = device.buffers.find(info->buffer)) buffer->address = address;
  return address;
}

VkResult create_buffer_view(VkDevice handle, const VkBufferViewCreateInfo* info,
                            const VkAllocationCallbacks* allocator, VkBufferView* made) {
  Device& device = device_of(handle);
  const VkResult result = device.vk.CreateBufferView(handle, info, allocator, made);
  const Lock lock(device.mutex);
  if (result == VK_SUCCESS) device.buffer_views.add(*made, {device.buffers.find(info->buffer), *info});
  return result;
}

VkResult create_image_view(VkDevice handle, const VkImageViewCreateInfo* info,
                           const VkAllocationCallbacks* allocator, VkImageView* made) {
  Device& device = device_of(handle);
  const VkResult result = device.vk.CreateImageView(handle, info, allocator, made);
  const Lock lock(device.mutex);
  if (result == VK_SUCCESS)
    device.image_views.add(*made, {.image = device.images.find(info->image), .info = *info});
  return result;
}

VkResult create_sampler(VkDevice handle, const VkSamplerCreateInfo* info,
                        const VkAllocationCallbacks* allocator, VkSampler* made) {
  Device& device = device_of(handle);
  const VkResult result = device.vk.CreateSampler(handle, info, allocator, made);
  const Lock lock(device.mutex);
  device.other_samplers |= info->magFilter != VK_FILTER_NEAREST || info->minFilter != VK_FILTER_NEAREST;
  for (const VkSamplerAddressMode mode : {info->addressModeU, info->addressModeV, info->addressModeW})
    device.other_samplers |= mode != VK_SAMPLER_ADDRESS_MODE_REPEAT;
  return result;
}

/// The core object types have the same numbers in both extensions that name objects.
void note_name(Device& device, uint32_t type, uint64_t object, const char* name) {
  const auto rename = [&]<class Handle, class Record>(Records<Handle, Record>& records) {
    auto record = records.find(std::bit_cast<Handle>(object));
    if (record) record->name = name != nullptr ? name : "";
    return record;
  };
  const Lock lock(device.mutex);
  if (type == VK_OBJECT_TYPE_BUFFER) rename(device.buffers);
  if (type == VK_OBJECT_TYPE_IMAGE) rename(device.images);
  if (type == VK_OBJECT_TYPE_IMAGE_VIEW) rename(device.image_views);
  if (type == VK_OBJECT_TYPE_SHADER_MODULE) rename(device.modules);
  if (type == VK_OBJECT_TYPE_PIPELINE) {
    if (const auto pipeline = rename(device.pipelines)) pipeline->chosen.reset();
  }
}

VkResult set_object_name(VkDevice handle, const VkDebugUtilsObjectNameInfoEXT* info) {
  Device& device = device_of(handle);
  note_name(device, info->objectType, info->objectHandle, info->pObjectName);
  const auto next = device.vk.SetDebugUtilsObjectNameEXT;
  return next != nullptr ? next(handle, info) : VK_SUCCESS;
}

VkResult set_marker_name(VkDevice handle, const VkDebugMarkerObjectNameInfoEXT* info) {
  Device& device = device_of(handle);
  note_name(device, info->objectType, info->object, info->pObjectName);
  return device.vk.DebugMarkerSetObjectNameEXT(handle, info);
}

}  // namespace

std::vector<Hook> resource_hooks() {
  using Next = NextFunctions;
  return {
      OPGATE_HOOK(AllocateMemory, allocate_memory),
      OPGATE_HOOK(FreeMemory, destroy_when_unused<&Next::FreeMemory, &Device::allocations>),
      OPGATE_HOOK(CreateBuffer, create_buffer),
      OPGATE_HOOK(DestroyBuffer, destroy_when_unused<&Next::DestroyBuffer, &Device::buffers>),
      OPGATE_HOOK(GetDeviceBufferMemoryRequirements, get_buffer_requirements),
      OPGATE_HOOK(BindBufferMemory, bind_memory<&Next::BindBufferMemory, &Device::buffers>),
      OPGATE_HOOK(BindBufferMemory2,
                  bind_memories<&Next::BindBufferMemory2, &Device::buffers, &VkBindBufferMemoryInfo::buffer>),
      OPGATE_HOOK(GetBufferDeviceAddress, get_buffer_address),
      OPGATE_HOOK(CreateBufferView, create_buffer_view),
      OPGATE_HOOK(DestroyBufferView, forget<&Next::DestroyBufferView, &Device::buffer_views>),
      OPGATE_HOOK(CreateImage, create_image),
      OPGATE_HOOK(DestroyImage, destroy_when_unused<&Next::DestroyImage, &Device::images>),
      OPGATE_HOOK(GetDeviceImageMemoryRequirements, get_image_requirements),
      OPGATE_HOOK(BindImageMemory, bind_memory<&Next::BindImageMemory, &Device::images>),
      OPGATE_HOOK(BindImageMemory2,
                  bind_memories<&Next::BindImageMemory2, &Device::images, &VkBindImageMemoryInfo::image>),
      OPGATE_HOOK(CreateImageView, create_image_view),
      OPGATE_HOOK(DestroyImageView, forget<&Next::DestroyImageView, &Device::image_views>),
      OPGATE_HOOK(CreateSampler, create_sampler),
      OPGATE_HOOK(SetDebugUtilsObjectNameEXT, set_object_name),
      OPGATE_HOOK(DebugMarkerSetObjectNameEXT, set_marker_name),
  };
}

}  // namespace opgate::capture
