#pragma once

#include <string>
#include <string_view>

namespace opgate::manifest {

/// The name of a SPIR-V module's compute entry point, if it has exactly one. For anything else, "main".
std::string default_entry_point(std::string_view code);

}  // namespace opgate::manifest
