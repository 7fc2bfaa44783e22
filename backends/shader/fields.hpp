#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string_view>

#include "backends/shader/reflect.hpp"

namespace opgate::shader {

/// Throws Error unless the field can fill the scalar. A float scalar needs a float field, and any other needs
/// an integer or a boolean. `what` names the place, as in "the push constants".
void check_field(const Field& field, const Scalar& scalar, std::string_view what);
void check_fields(const Fields& fields, const Block& block, std::string_view what);

/// Writes checked fields at their scalars' offsets, and in their widths. `addresses` has the device address
/// of each of the dispatch's bindings; only fields that hold an address need it.
void pack_field(const Field& field, const Scalar& scalar, std::span<std::byte> bytes,
                std::span<const uint64_t> addresses = {});
void pack_fields(const Fields& fields, const Block& block, std::span<std::byte> bytes,
                 std::span<const uint64_t> addresses = {});

/// The bindings whose addresses the dispatch passes to its shader.
std::set<size_t> addressed_bindings(const Dispatch& dispatch);

}  // namespace opgate::shader
