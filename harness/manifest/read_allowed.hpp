#pragma once

#include <vector>

#include "harness/manifest/manifest.hpp"

namespace opgate::manifest {

/// Reads a manifest's `allow`. The manifest's passes must have been read already. Throws Error.
std::vector<AllowedFinding> read_allowed(const JsonReader& reader, const Manifest& manifest);

}  // namespace opgate::manifest
