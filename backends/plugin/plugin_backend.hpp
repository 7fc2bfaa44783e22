#pragma once

#include <memory>
#include <string>

#include "backends/backend.hpp"

namespace opgate {

/// A user's runtime that implements opgate/plugin.h. Throws Error, naming the file, if it is not a plugin of
/// this version, and NoDevice if it does not open. The library is never unloaded, because its threads may
/// still be running.
std::unique_ptr<Backend> make_plugin_backend(const std::string& path, const std::string& device);

}  // namespace opgate
