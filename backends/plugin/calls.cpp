#include "backends/plugin/calls.hpp"

#include <cstring>
#include <optional>

#include "support/os/system.hpp"

namespace opgate::plugin {
namespace {

std::optional<std::fenv_t>& settings_of_plugins() {
  static std::optional<std::fenv_t> settings;
  return settings;
}

}  // namespace

PluginFloatSettings::PluginFloatSettings() {
  std::fegetenv(&own_);
  if (settings_of_plugins()) std::fesetenv(&*settings_of_plugins());
}

PluginFloatSettings::~PluginFloatSettings() {
  std::fegetenv(&settings_of_plugins().emplace());
  std::fesetenv(&own_);
}

Functions load_functions(const std::string& path) {
  void* library = os::load_library(path);
  const auto find = [&]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(os::find_symbol(library, symbol));
    return function != nullptr;
  };
  const auto required = [&](auto& function, const char* symbol) {
    if (!find(function, symbol))
      fail("the plugin {} lacks the function {}; see opgate/plugin.h", path, symbol);
  };
  decltype(&opgate_plugin_version) version = nullptr;
  required(version, "opgate_plugin_version");
  Functions functions{.version = version()};
  if (functions.version != OPGATE_PLUGIN_VERSION && functions.version != OPGATE_PLUGIN_VERSION_2) {
    fail("the plugin {} has interface version {}, but this opgate needs version {} or {}", path,
         functions.version, OPGATE_PLUGIN_VERSION, OPGATE_PLUGIN_VERSION_2);
  }
  required(functions.open, "opgate_open");
  required(functions.prepare, "opgate_prepare");
  required(functions.run, "opgate_run");
  required(functions.release, "opgate_release");
  find(functions.time, "opgate_time");
  for (const bool found :
       {find(functions.formats, "opgate_formats"), find(functions.describe, "opgate_describe")}) {
    if (found && functions.version == OPGATE_PLUGIN_VERSION) {
      fail(
          "the plugin {} defines opgate_formats or opgate_describe, so its opgate_plugin_version must "
          "return OPGATE_PLUGIN_VERSION_2",
          path);
    }
  }
  return functions;
}

std::string text_or(const OpgateText& text, const std::string& fallback) {
  return text.text[0] == '\0' ? fallback : std::string(text.text, strnlen(text.text, sizeof text.text));
}

}  // namespace opgate::plugin
