#pragma once

#include "harness/manifest/manifest.hpp"

namespace opgate::manifest {

/// Checks each string that an expression compares with a dtype, a layout, an op or an attribute that has a
/// fixed set of values. The comparison then accepts every spelling that a case file does. Throws Error for a
/// string that can never match. The manifest's op and lets must have been read already.
void resolve_spellings(Expression& expression, const Manifest& manifest);

}  // namespace opgate::manifest
