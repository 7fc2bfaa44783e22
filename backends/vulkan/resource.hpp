#pragma once

#include "backends/shader/tensor_use.hpp"
#include "backends/vulkan/memory.hpp"

namespace opgate::vulkan {

struct MemoryNeed {
  size_t bytes = 0;
  size_t alignment = kAlignment;
  bool image = false;  ///< The memory must allow images.
};

/// A tensor on the device: a range of an arena's buffer, or an image in the general layout. It is created
/// without memory. Later it can take any shape that fits within its first one.
class Resource {
 public:
  /// Throws Unsupported.
  Resource(const Gpu& gpu, const vk::raii::Device& device, TensorDesc desc, const shader::TensorUse& use);

  /// Includes the guards.
  const MemoryNeed& need() const { return need_; }
  /// A buffer's storage starts `lead` bytes into the memory, and its leading guard comes before that.
  /// `shared` says that other tensors may use the memory too.
  void bind(Memory memory, size_t lead, bool shared);

  bool fits(const TensorDesc& desc) const;
  /// The desc must fit.
  void reshape(TensorDesc desc) { desc_ = std::move(desc); }

  const TensorDesc& desc() const { return desc_; }
  const shader::TensorUse& use() const { return use_; }
  const Memory& memory() const { return memory_; }
  bool shared() const { return shared_; }
  /// The bytes that the host moves: the storage at the present shape, and the guards.
  size_t host_bytes() const { return use_.guards.before + desc_.storage_bytes() + use_.guards.after; }
  /// The offset of those bytes in a buffer's memory.
  size_t host_offset() const { return lead_ - use_.guards.before; }

  /// An `exact` range ends where the present storage ends. Any other also covers the spare capacity and the
  /// trailing guard.
  vk::DescriptorBufferInfo buffer_range(bool exact, size_t limit) const;
  /// The device address of a buffer's storage.
  uint64_t address() const { return memory_->arena->address + memory_->offset + lead_; }
  vk::Image image() const { return *image_; }
  /// Throws Unsupported for a 2D view that the device can't make.
  vk::ImageView view(int dims) const;

 private:
  void create_image(const Gpu& gpu);

  const vk::raii::Device& device_;
  TensorDesc desc_;
  shader::TensorUse use_;
  size_t capacity_ = 0;
  std::array<int64_t, 3> extent_{};
  MemoryNeed need_;
  Memory memory_;
  size_t lead_ = 0;
  bool shared_ = false;
  bool has_2d_view_ = false;
  vk::raii::Image image_{nullptr};
  mutable std::array<std::optional<vk::raii::ImageView>, 2> views_;
};

constexpr vk::ImageSubresourceRange kWholeImage{vk::ImageAspectFlagBits::eColor, 0, 1, 0, 1};

}  // namespace opgate::vulkan
