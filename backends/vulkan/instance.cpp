#include "backends/vulkan/instance.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "backends/backend.hpp"
#include "backends/shader/errors.hpp"
#include "backends/vulkan/errors.hpp"
#include "support/error.hpp"
#include "support/os/system.hpp"

namespace opgate::vulkan {
namespace {

constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";

/// Adds a folder of the toolchain that built opgate to the loader's search path, unless the user has set that
/// path.
void add_tools_folder(const char* folder, const char* variable,
                      std::initializer_list<const char*> overrides) {
  const std::filesystem::path prefix = OPGATE_TOOLS_PREFIX;
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  std::error_code error;
  if (prefix.empty() || std::ranges::any_of(overrides, is_set) || !is_directory(prefix / folder, error))
    return;
  os::set_default_variable(variable, (prefix / folder).c_str());
}

vk::raii::Context open_loader() {
  add_tools_folder("share/vulkan/icd.d", "VK_ADD_DRIVER_FILES", {"VK_DRIVER_FILES", "VK_ICD_FILENAMES"});
  add_tools_folder("share/vulkan/explicit_layer.d", "VK_ADD_LAYER_PATH", {"VK_LAYER_PATH"});
  try {
    return {};
  } catch (const std::runtime_error&) {
    throw NoDevice(
        "there is no Vulkan loader. Install libvulkan1 (Debian, Ubuntu) or libvulkan-loader (conda-forge)");
  }
}

bool loader_offers(const vk::raii::Context& loader, std::string_view name) {
  return std::ranges::any_of(loader.enumerateInstanceExtensionProperties(),
                             [&](const auto& extension) { return extension.extensionName.data() == name; });
}

vk::raii::Instance create_instance(const vk::raii::Context& loader, bool validate,
                                   std::set<std::string>& driver_errors) {
  const vk::ApplicationInfo application{.pApplicationName = "opgate", .apiVersion = kApiVersion};
  const auto synchronization = vk::ValidationFeatureEnableEXT::eSynchronizationValidation;
  const vk::ValidationFeaturesEXT features{.enabledValidationFeatureCount = 1,
                                           .pEnabledValidationFeatures = &synchronization};
  // The loader skips a driver that does not load, and tells only a messenger. It calls drivers ICDs.
  const auto collect = [](auto /*severity*/, auto /*type*/, const auto* data, void* errors) -> vk::Bool32 {
    if (std::string_view(data->pMessage).find("ICD") != std::string_view::npos)
      static_cast<std::set<std::string>*>(errors)->insert(data->pMessage);
    return VK_FALSE;
  };
  const vk::DebugUtilsMessengerCreateInfoEXT messenger{
      .pNext = validate ? &features : nullptr,
      .messageSeverity = vk::DebugUtilsMessageSeverityFlagBitsEXT::eError,
      .messageType = vk::DebugUtilsMessageTypeFlagBitsEXT::eGeneral,
      .pfnUserCallback = collect,
      .pUserData = &driver_errors};
  std::vector<const char*> extensions{VK_EXT_DEBUG_UTILS_EXTENSION_NAME};
  vk::InstanceCreateInfo info{.pNext = &messenger, .pApplicationInfo = &application};
  // Without this, the loader hides drivers that implement Vulkan on another API, such as MoltenVK.
  if (loader_offers(loader, VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    info.flags = vk::InstanceCreateFlagBits::eEnumeratePortabilityKHR;
  }
  if (validate) {
    extensions.push_back(VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME);
    info.setPEnabledLayerNames(kValidationLayer);
    // By default, the layer stops reporting an error after ten repeats, and ignores what shaders read and
    // write.
    os::set_default_variable("VK_KHRONOS_VALIDATION_ENABLE_MESSAGE_LIMIT", "false");
    os::set_default_variable("VK_LAYER_DUPLICATE_MESSAGE_LIMIT", "0");
    os::set_default_variable("VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC", "true");
  }
  try {
    return {loader, info.setPEnabledExtensionNames(extensions)};
  } catch (const vk::LayerNotPresentError&) {
    throw NoDevice(
        "validation needs the Khronos validation layer. Install vulkan-validationlayers (Debian, "
        "Ubuntu) or vulkan-validation-layers (conda-forge)");
  } catch (const vk::SystemError& error) {
    throw_no_device(fmt::format("no Vulkan driver could be started ({})",
                                driver_errors.empty() ? error.what() : *driver_errors.begin()));
  }
}

}  // namespace

Instance::Instance(bool validate)
    : loader_(open_loader()), instance_(create_instance(loader_, validate, driver_errors_)) {
  if (!validate) return;
  // The lambda is generic, because the parameters' types differ between versions of Vulkan-Hpp.
  const auto callback = [](auto /*severity*/, auto /*type*/, const auto* data, void* self) -> vk::Bool32 {
    static_cast<Instance*>(self)->report(data->pMessage);
    return VK_FALSE;
  };
  messenger_ = instance_.createDebugUtilsMessengerEXT(
      {.messageSeverity = vk::DebugUtilsMessageSeverityFlagBitsEXT::eError,
       .messageType = vk::DebugUtilsMessageTypeFlagBitsEXT::eValidation,
       .pfnUserCallback = callback,
       .pUserData = this});
}

void Instance::report(const char* message) {
  // A layer that is older than the driver does not know every feature that opgate enables. No kernel causes
  // that.
  if (std::string_view(message).find("unknown VkStructureType") != std::string_view::npos) return;
  const std::scoped_lock lock(mutex_);
  if (first_error_.empty()) first_error_ = message;
}

void Instance::check() {
  const std::scoped_lock lock(mutex_);
  if (!first_error_.empty()) throw KernelFault("validation error: " + std::exchange(first_error_, {}));
}

void throw_no_device(const std::string& reason) {
  throw NoDevice(reason +
                 ". Install your GPU's Vulkan driver or, to run with no GPU, Mesa's lavapipe: "
                 "mesa-vulkan-drivers (Debian, Ubuntu) or mesa-lavapipe (conda-forge)");
}

void rethrow(const std::string& place) {
  const auto placed = [&](const std::exception& error) { return shader::message_at(place, error); };
  try {
    throw;
  } catch (const vk::DeviceLostError& error) {
    throw DeviceLost(placed(error));
  } catch (const vk::OutOfDeviceMemoryError& error) {
    fail("out of device memory: {}", placed(error));
  } catch (const vk::SystemError& error) {
    fail("the driver failed: {}", placed(error));
  } catch (...) {
    shader::rethrow_at(place);
  }
}

}  // namespace opgate::vulkan
