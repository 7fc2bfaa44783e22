#pragma once

#include "backends/shader/module.hpp"
#include "backends/shader/reflect.hpp"

namespace opgate::shader {

/// Describes a type that is a number, a boolean or a buffer address.
Scalar scalar_of(const Module& module, uint32_t type);

/// Lists the scalars of a struct that has explicit offsets. It lists at most 16,384.
Block block_of(const Module& module, uint32_t type);

/// The size of a type with no padding.
int64_t packed_bytes(const Module& module, uint32_t type);

}  // namespace opgate::shader
