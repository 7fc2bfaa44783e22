#pragma once

#include <map>
#include <memory>
#include <vector>

#include "backends/vulkan/pipelines.hpp"
#include "backends/vulkan/queue.hpp"

namespace opgate::vulkan {

/// A logical device, with the memory, queue and pipelines that executables share. It must outlive them.
class Device {
 public:
  static constexpr uint32_t kSetsInPool = 64;
  static constexpr uint32_t kDescriptorsInPool = 1024;  ///< Of each type.
  static constexpr uint32_t kTimestamps = 128;

  /// Throws Unsupported if the device can't promise that robustness.
  Device(Gpu& gpu, Robustness robustness);

  Gpu& gpu() const { return gpu_; }
  const shader::Abilities& abilities() const { return gpu_.adapter.abilities; }
  const vk::raii::Device& handle() const { return device_; }
  bool robust() const { return robust_; }
  Queue& queue() { return queue_; }
  Pipelines& pipelines() { return pipelines_; }

  /// A tensor with no memory yet.
  std::shared_ptr<Resource> create(const TensorDesc& desc, const shader::TensorUse& use);
  /// Gives a tensor its own memory, filled with 0xff bytes.
  void give_memory(Resource& resource, bool counted = true);
  Memory allocate(const MemoryNeed& need, bool counted = true) {
    return (need.image && images_ ? *images_ : tensors_).allocate(need.bytes, need.alignment, counted);
  }
  /// Whether memory that was allocated for an image can hold a buffer too.
  bool mixes_buffers_and_images() const { return !images_ || images_->holds_buffers(); }
  Memory allocate_parameters(size_t bytes) { return parameters_.allocate(bytes); }

  /// A small tensor that suits a buffer's or an image's declaration. It holds 0xff bytes, whatever shaders
  /// have written at other bindings or in earlier cases.
  const Resource& dummy(const shader::Descriptor& descriptor);
  vk::Sampler sampler() const { return *sampler_; }

  /// An empty descriptor pool, which `recycle` takes back.
  vk::raii::DescriptorPool lease_pool();
  void recycle(vk::raii::DescriptorPool pool) { idle_pools_.push_back(std::move(pool)); }

  bool has_timestamps() const { return gpu_.adapter.timestamp_bits != 0; }
  vk::QueryPool timestamps() const { return *timestamps_; }
  /// The sum of the intervals between timestamps 0 and 1, 2 and 3...
  double elapsed_microseconds(uint32_t pairs) const;
  /// Records writes to enough memory to evict everything else from the device's caches.
  void evict_caches(const vk::raii::CommandBuffer& commands);

 private:
  Gpu& gpu_;
  bool robust_;
  vk::raii::Device device_;
  Heap tensors_;
  std::optional<Heap> images_;  ///< Only if `tensors_` can't hold images.
  Heap parameters_;
  Queue queue_;
  Pipelines pipelines_;
  vk::raii::Sampler sampler_;
  vk::raii::QueryPool timestamps_;
  std::vector<vk::raii::DescriptorPool> idle_pools_;
  std::map<std::tuple<uint32_t, bool, DType, int>, std::shared_ptr<Resource>> dummies_;
  Memory eviction_memory_;
};

}  // namespace opgate::vulkan
