#include "backends/backend.hpp"

#include "backends/cpu/cpu_backend.hpp"
#include "backends/interpreter/interpreter_backend.hpp"
#include "backends/plugin/plugin_backend.hpp"
#include "backends/python/python_backend.hpp"
#include "backends/vulkan/vulkan_backend.hpp"
#include "support/error.hpp"
#include "support/text/suggest.hpp"

namespace opgate {

std::unique_ptr<Backend> open_backend(const BackendOptions& options) {
  const std::string& name = options.backend;
  if (name == "vulkan") return make_vulkan_backend({.device = options.device, .validate = options.validate});
  if (name == "interpreter")
    return interpreter::make_interpreter_backend(interpreter::find_device(options.device));
  if (name == "cpu") return make_cpu_backend();
  if (name == "python") return make_python_backend(options.kernels, options.device);
  if (name.find_first_of("./") != std::string::npos) return make_plugin_backend(name, options.device);
  fail("there is no backend \"{}\": it is vulkan, interpreter, cpu or a plugin's path{}", name,
       did_you_mean(name, {"vulkan", "interpreter", "cpu"}));
}

std::vector<DeviceInfo> list_devices() { return vulkan_devices(); }

}  // namespace opgate
