#include <fmt/ranges.h>

#include "backends/backend.hpp"
#include "harness/cli/command.hpp"
#include "support/files/files.hpp"

namespace opgate {

Command devices_command() {
  Command command{"devices", "List the Vulkan devices, each with its index for --device", {"opgate devices"}};
  command.action = [] {
    std::string text;
    int index = 0;
    for (const DeviceInfo& device : list_devices()) {
      text += fmt::format("{}: {} ({})\n   driver:   {}\n   api:      {}\n", index++, device.name,
                          device.kind, device.driver, device.api);
      text += device.unusable.empty() ? fmt::format("   features: {}\n", fmt::join(device.features, ", "))
                                      : fmt::format("   unusable: {}\n", device.unusable);
      for (const std::string& note : device.notes) text += fmt::format("   note:     {}\n", note);
    }
    write_file("-", text);
    return kExitPassed;
  };
  return command;
}

}  // namespace opgate
