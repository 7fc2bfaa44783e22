#pragma once

#include <memory>

#include "backends/shader/lru.hpp"
#include "backends/vulkan/gpu.hpp"

namespace opgate::vulkan {

/// A shader, specialized and checked against the device. Its layout holds the descriptors that it uses.
struct Pipeline {
  shader::ShaderInterface shader;
  vk::raii::DescriptorSetLayout set_layout{nullptr};
  vk::raii::PipelineLayout layout{nullptr};
  vk::raii::Pipeline handle{nullptr};
  mutable bool dispatched = false;

  uint32_t push_bytes() const {
    return shader.push_constants ? (shader.push_constants->bytes + 3) / 4 * 4 : 0;
  }
};

vk::DescriptorType descriptor_type(shader::DescriptorKind kind);

/// Makes pipelines on demand, and keeps the most recently used. The driver's own data for each is cached on
/// disk.
class Pipelines {
 public:
  Pipelines(Gpu& gpu, const vk::raii::Device& device, Robustness robustness);

  /// Throws as `compile` and `check_shader` do.
  std::shared_ptr<const Pipeline> get(const Dispatch::Recorded& dispatch);

 private:
  std::shared_ptr<const Pipeline> create(const Dispatch::Recorded& dispatch, const std::string& settings);
  void create_layouts(Pipeline& pipeline) const;
  vk::raii::Pipeline build(const vk::ComputePipelineCreateInfo& info, const std::string& key) const;

  Gpu& gpu_;
  const vk::raii::Device& device_;
  std::string driver_key_;
  shader::Lru<std::shared_ptr<const Pipeline>> recent_;
};

}  // namespace opgate::vulkan
