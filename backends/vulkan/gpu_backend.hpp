#pragma once

#include <map>

#include "backends/vulkan/device.hpp"

namespace opgate::vulkan {

class GpuBackend final : public VulkanBackend {
 public:
  explicit GpuBackend(const VulkanOptions& options);

  const DeviceInfo& device() const override { return gpu_.adapter.info; }
  const Counters& counters() const override { return gpu_.counters; }
  const DeviceTraits& traits() const override { return gpu_.adapter.abilities.traits; }

  /// An input that has a slot is kept on the host, and uploaded in each run just before its first reader.
  std::optional<uint32_t> subgroup_size() const override { return traits().subgroup_size; }
  std::unique_ptr<Executable> prepare(const Graph& graph, const Guards& guards) override;

  /// Robustness belongs to a logical device, so there is one device for each level in use.
  Device& device_for(Robustness level) { return devices_.try_emplace(level, gpu_, level).first->second; }

 private:
  Gpu gpu_;
  std::map<Robustness, Device> devices_;
};

}  // namespace opgate::vulkan
