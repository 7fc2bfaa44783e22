#pragma once

#include <mutex>
#include <set>
#include <string>
#include <vulkan/vulkan_raii.hpp>

namespace opgate::vulkan {

/// The newest version of Vulkan that opgate uses. Features of later versions come from their extensions.
constexpr uint32_t kApiVersion = VK_API_VERSION_1_3;

/// The loader, its drivers and, if asked for, the validation layer.
class Instance {
 public:
  /// Throws NoDevice, saying what to install.
  explicit Instance(bool validate);

  const vk::raii::Instance& handle() const { return instance_; }
  /// Throws KernelFault if the layer has reported an error since the last call.
  void check();
  void report(const char* message);
  /// The loader's errors about drivers that are installed but did not load.
  const std::set<std::string>& driver_errors() const { return driver_errors_; }

 private:
  std::mutex mutex_;
  std::string first_error_;
  std::set<std::string> driver_errors_;
  vk::raii::Context loader_;
  vk::raii::Instance instance_;
  vk::raii::DebugUtilsMessengerEXT messenger_{nullptr};
};

[[noreturn]] void throw_no_device(const std::string& reason);

}  // namespace opgate::vulkan
