#pragma once

#include "ops/graph/op.hpp"
#include "support/json/reader.hpp"

namespace opgate::manifest {

/// Reads a manifest's `nodes`, and returns the composite op that they define. Throws Error.
const Op& read_nodes(const JsonReader& reader);

}  // namespace opgate::manifest
