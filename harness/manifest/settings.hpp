#pragma once

#include <string>

#include "support/json/reader.hpp"

namespace opgate::manifest {

// `FILE#LANES=64,0=128` names a manifest and overrides some of its defines, lets or specialization constants.

/// The file's path, without the settings.
std::string path_of(const std::string& argument);

/// The manifest's JSON, with the settings applied and appended to its name. Throws Error for an unknown
/// setting.
JsonReader open_with_settings(const std::string& argument);

}  // namespace opgate::manifest
