#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "backends/shader/reflect.hpp"

namespace opgate::vulkan {

/// Throws Error unless the field can fill the scalar: a float a float, and an integer or a boolean
/// any other. `what` names the place, as in "the push constants".
void check_field(const Field& field, const Scalar& scalar, std::string_view what);
void check_fields(const Fields& fields, const Block& block, std::string_view what);

/// Writes checked fields at their scalars' offsets, and in their widths.
void pack_field(const Field& field, const Scalar& scalar, std::span<std::byte> bytes);
void pack_fields(const Fields& fields, const Block& block, std::span<std::byte> bytes);

}  // namespace opgate::vulkan
