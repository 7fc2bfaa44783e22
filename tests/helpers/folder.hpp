// Where tests find their files.
#pragma once

#include <string>

#include "tests/helpers/temp_folder.hpp"

namespace opgate::testing {

/// A path in the repository.
inline std::string source_path(const std::string& relative) { return OPGATE_SOURCE_DIR "/" + relative; }

}  // namespace opgate::testing
