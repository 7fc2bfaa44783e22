#pragma once

#include <string>

#include "support/json/reader.hpp"

namespace opgate::manifest {

// `FILE#LANES=64,0=128` is a manifest with some of its defines, lets or specialization constants set anew.

/// The file alone.
std::string path_of(const std::string& argument);

/// The manifest's JSON, with the settings made and added to its name. Throws Error for one that it lacks.
JsonReader open_with_settings(const std::string& argument);

}  // namespace opgate::manifest
