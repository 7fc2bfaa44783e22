#pragma once

#include "ops/tensor/dtype.hpp"

namespace opgate {

/// The `decoder` of a format that a plugin decodes. Throws Error if no plugin has provided one.
void decode_by_plugin(const ElementFormat& format, const std::byte* blocks, std::span<double> values);

/// Reads "NAME:ELEMENTS:BYTES". Throws Error.
const ElementFormat& parse_sized_format(std::string_view text);

}  // namespace opgate
