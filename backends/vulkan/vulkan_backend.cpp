#include "backends/vulkan/vulkan_backend.hpp"

#include <cstdlib>

#include "backends/vulkan/errors.hpp"
#include "backends/vulkan/gpu_backend.hpp"

namespace opgate {

vulkan::GpuBackend::GpuBackend(const VulkanOptions& options) : gpu_(options) {
  const char* staging = std::getenv("OPGATE_STAGING");
  gpu_.options.staging |= staging != nullptr && std::string_view(staging) == "1";
  try {
    device_for(Robustness::none);
  } catch (const vk::SystemError& error) {
    throw NoDevice(gpu_.adapter.info.name + " could not be opened: " + error.what());
  }
}

std::unique_ptr<VulkanBackend> make_vulkan_backend(const VulkanOptions& options) {
  return vulkan::translated([&] { return std::make_unique<vulkan::GpuBackend>(options); });
}

std::vector<DeviceInfo> vulkan_devices() {
  return vulkan::translated([] {
    const vulkan::Instance instance(false);
    std::vector<DeviceInfo> devices;
    for (const vulkan::Adapter& adapter : find_adapters(instance)) devices.push_back(adapter.info);
    return devices;
  });
}

}  // namespace opgate
