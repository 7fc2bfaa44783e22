#pragma once

#include "backends/include/opgate/commands.hpp"
#include "backends/vulkan/gpu_backend.hpp"

namespace opgate::runtime {

struct HandleAccess {
  template <class Handle>
  static auto& of(const Handle& handle) {
    return *handle.state_;
  }

  template <class Handle, class... Members>
  static Handle make(Members&&... members) {
    Handle handle;
    handle.state_ =
        std::make_shared<typename Handle::State>(typename Handle::State{std::forward<Members>(members)...});
    return handle;
  }
};

struct Shader::State {
  ShaderSource source;
};

struct Context::State {
  explicit State(const VulkanOptions& options)
      : backend(options), device(backend.device_for(Robustness::none)) {}

  vulkan::GpuBackend backend;
  vulkan::Device& device;
  std::map<std::string, Shader> shaders;
};

// In each of these structs the context is the first member, so that it is destroyed last.

struct Allocation::State {
  Context context;
  vulkan::Memory memory;
};

struct Tensor::State {
  Context context;
  std::shared_ptr<vulkan::Resource> resource;

  /// Throws Error if it has no memory.
  vulkan::Resource& bound() const;
};

struct Parameters::State {
  Fields fields;
};

inline vulkan::Device& device_of(const Context& context) { return HandleAccess::of(context).device; }

}  // namespace opgate::runtime
