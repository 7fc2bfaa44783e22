#pragma once

#include "backends/shader/module.hpp"
#include "backends/shader/reflect.hpp"

namespace opgate::vulkan {

/// A number, a boolean or a buffer address.
Scalar scalar_of(const Module& module, uint32_t type);

/// Flattens a struct with explicit offsets. It stops at more scalars than any uniform block can hold.
Block block_of(const Module& module, uint32_t type);

/// The size of a type with no padding.
int64_t packed_bytes(const Module& module, uint32_t type);

}  // namespace opgate::vulkan
