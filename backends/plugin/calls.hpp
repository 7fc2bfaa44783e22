#pragma once

#include <cfenv>
#include <exception>
#include <string>

#include "backends/include/opgate/plugin.h"
#include "ops/plan/kernel.hpp"
#include "support/error.hpp"

namespace opgate::plugin {

/// Put one around every call of a plugin. Runtimes change the rounding mode or flush subnormals, some as soon
/// as they are loaded. The plugin keeps its settings from call to call, but the references must not compute
/// with them.
class PluginFloatSettings {
 public:
  PluginFloatSettings();
  ~PluginFloatSettings();
  PluginFloatSettings(const PluginFloatSettings&) = delete;
  PluginFloatSettings& operator=(const PluginFloatSettings&) = delete;

 private:
  std::fenv_t own_{};
};

struct Functions {
  uint32_t version = 0;
  decltype(&opgate_open) open = nullptr;
  decltype(&opgate_prepare) prepare = nullptr;
  decltype(&opgate_run) run = nullptr;
  decltype(&opgate_release) release = nullptr;
  // These may be null.
  decltype(&opgate_time) time = nullptr;
  decltype(&opgate_formats) formats = nullptr;
  decltype(&opgate_describe) describe = nullptr;
};

/// Throws Error if the file does not load, lacks a function, or has an unknown version.
Functions load_functions(const std::string& path);

std::string text_or(const OpgateText& text, const std::string& fallback);

/// Calls one of the plugin's functions, and turns its status, or its exception, into one of ours.
template <class Function, class... Arguments>
void call(const char* name, Function function, Arguments... arguments) {
  OpgateText reason{};
  OpgateStatus status = OPGATE_ERROR;
  try {
    status = function(arguments..., &reason);
  } catch (const std::exception& error) {
    fail("the plugin's {} threw: {}", name, error.what());
  } catch (...) {
    fail("the plugin's {} threw", name);
  }
  if (status == OPGATE_UNSUPPORTED) throw Unsupported(text_or(reason, "the plugin does not support it"));
  if (status != OPGATE_OK) fail("the plugin's {} failed: {}", name, text_or(reason, "it gave no reason"));
}

}  // namespace opgate::plugin
