#pragma once

#include "harness/import/importer.hpp"

namespace opgate {

/// Writes the files in the request's output folder. It replaces or removes only files that an import of the
/// same model wrote, and that nobody has changed since. If any other file is in the way, it throws Error
/// before it writes anything.
void write_imported(const Imported& imported, const ImportRequest& request);

}  // namespace opgate
