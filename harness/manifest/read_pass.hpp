#pragma once

#include "harness/manifest/manifest.hpp"

namespace opgate::manifest {

/// Parses an expression and checks its names. The manifest's op and lets must have been read already.
Expression read_expression(const JsonReader& reader, Manifest& manifest);

/// Checks the names of an expression, and notes in the manifest the values that it reads.
void check_names(const Expression& expression, Manifest& manifest);

/// Reads an operand such as "in0" or "out0", and checks that the manifest's op has it.
Binding read_operand(const JsonReader& reader, const Manifest& manifest);

/// Reads one dispatch, and adds its scratch memory to the manifest. Keys that `own` does not have are taken
/// from `root`, the manifest's top level. For a kernel with one pass, `own` is `root`.
Pass read_pass(const JsonReader& own, const JsonReader& root, Manifest& manifest);

}  // namespace opgate::manifest
