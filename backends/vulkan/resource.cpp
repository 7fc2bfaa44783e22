#include "backends/vulkan/resource.hpp"

#include <algorithm>

#include "backends/shader/checks.hpp"

namespace opgate::vulkan {

Resource::Resource(const Gpu& gpu, const vk::raii::Device& device, TensorDesc desc,
                   const shader::TensorUse& use)
    : device_(device), desc_(std::move(desc)), use_(use) {
  check_tensor(desc_, use.flat(), gpu.adapter.abilities);
  if (desc_.is_texture()) {
    create_image(gpu);
    return;
  }
  // Round up to whole vectors, so that a kernel may load the last few elements as one vector.
  capacity_ = align_up(std::max<size_t>(desc_.storage_bytes(), 1), 16);
  need_.bytes = use.guards.before + capacity_ + use.guards.after;
}

void Resource::create_image(const Gpu& gpu) {
  using Usage = vk::ImageUsageFlagBits;
  extent_ = desc_.extent();
  const auto texels = [&](size_t axis) { return static_cast<uint32_t>(std::max<int64_t>(extent_[axis], 1)); };
  const bool both = use_.as_2d && use_.as_3d && gpu.adapter.abilities.views_3d_as_2d;
  has_2d_view_ = use_.flat() || both;
  image_ = device_.createImage(
      {.flags = both ? vk::ImageCreateFlagBits::e2DViewCompatibleEXT : vk::ImageCreateFlags{},
       .imageType = use_.flat() ? vk::ImageType::e2D : vk::ImageType::e3D,
       .format = image_format(desc_.dtype),
       .extent = {texels(0), texels(1), texels(2)},
       .mipLevels = 1,
       .arrayLayers = 1,
       .usage = Usage::eStorage | Usage::eSampled | Usage::eTransferSrc | Usage::eTransferDst});
  // An image must not share a page of bufferImageGranularity bytes with a buffer.
  const vk::MemoryRequirements required = image_.getMemoryRequirements();
  const size_t page = std::max<size_t>(gpu.adapter.properties.limits.bufferImageGranularity, kAlignment);
  need_ = {align_up(required.size, page), std::max<size_t>(required.alignment, page), true};
}

void Resource::bind(Memory memory, size_t lead, bool shared) {
  if (desc_.is_texture()) {
    if ((image_.getMemoryRequirements().memoryTypeBits >> memory->arena->type & 1) == 0) {
      throw Unsupported("the device can't keep images in the same kind of memory as buffers");
    }
    image_.bindMemory(*memory->arena->memory, memory->offset);
  }
  memory_ = std::move(memory);
  lead_ = lead;
  shared_ = shared;
}

bool Resource::fits(const TensorDesc& desc) const {
  if (desc.is_texture() != desc_.is_texture()) return false;
  if (!desc.is_texture()) return desc.storage_bytes() <= capacity_;
  if (desc.dtype != desc_.dtype) return false;
  return use_.exact ? desc.extent() == extent_
                    : std::ranges::equal(desc.extent(), extent_, std::less_equal{});
}

vk::DescriptorBufferInfo Resource::buffer_range(bool exact, size_t limit) const {
  const size_t bytes = exact ? std::max<size_t>(desc_.storage_bytes(), 1) : capacity_ + use_.guards.after;
  return {memory_->buffer(), memory_->offset + lead_, std::min(bytes, limit)};
}

vk::ImageView Resource::view(int dims) const {
  if (dims == 2 && !has_2d_view_) {
    throw Unsupported(
        "declaring one texture as both 2D and 3D needs VK_EXT_image_2d_view_of_3d, which the device lacks");
  }
  auto& view = views_.at(dims - 2);
  if (!view) {
    view = device_.createImageView({.image = *image_,
                                    .viewType = dims == 2 ? vk::ImageViewType::e2D : vk::ImageViewType::e3D,
                                    .format = image_format(desc_.dtype),
                                    .subresourceRange = kWholeImage});
  }
  return **view;
}

}  // namespace opgate::vulkan
