#pragma once

#include "backends/backend.hpp"
#include "backends/include/opgate/tensor.hpp"

namespace opgate::runtime {

// Conversions between the library's public types and the internal ones.

TensorDesc desc_of(const TensorSpec& spec);
Attrs attrs_of(const Attributes& attributes);

/// Converts dense values to a tensor's storage. Gaps are filled with zeros.
Bytes storage_of(const TensorDesc& desc, const HostData& values);
/// The dense values in a tensor's storage, for a reader of numbers `width` bytes wide.
Bytes dense_values(const TensorDesc& desc, const Bytes& storage, size_t width);

Backend& backend_of(const Context& context);

}  // namespace opgate::runtime
