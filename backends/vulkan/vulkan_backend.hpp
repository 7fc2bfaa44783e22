#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "backends/backend.hpp"
#include "backends/include/opgate/counters.hpp"

namespace opgate {

struct VulkanOptions {
  std::string device;  ///< An index, or part of a name; empty for the best.
  bool validate = false;
  /// Moves buffers through staging memory, as on a discrete GPU, even if the host could map them.
  /// OPGATE_STAGING=1 sets it too.
  bool staging = false;
  size_t memory_limit = 0;  ///< Bytes of tensor memory to stay under; 0 for all that the device has.
};

class VulkanBackend : public Backend {
 public:
  virtual const Counters& counters() const = 0;
  virtual const DeviceTraits& traits() const = 0;
};

/// Throws NoDevice, or Error if no device has that name or index.
std::unique_ptr<VulkanBackend> make_vulkan_backend(const VulkanOptions& options = {});

std::vector<DeviceInfo> vulkan_devices();

}  // namespace opgate
