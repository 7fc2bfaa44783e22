#pragma once

#include <optional>
#include <span>

#include "ops/graph/op.hpp"
#include "support/json/reader.hpp"

namespace opgate::manifest {

/// Reads the `precision` of a kernel for these ops. Each operand and stage that it names must be in one of
/// them.
Precision read_precision(const std::optional<JsonReader>& reader, std::span<const Op* const> ops);

}  // namespace opgate::manifest
