#pragma once

#include "harness/import/importer.hpp"
#include "harness/import/pte/region.hpp"

namespace opgate::pte {

/// The cases of an ExecuTorch program: a graph for each method, and each distinct op alone. Throws Error.
Imported import_program(const Region& file, const ImportRequest& request);

}  // namespace opgate::pte
