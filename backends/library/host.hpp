#pragma once

#include "backends/backend.hpp"
#include "backends/include/opgate/tensor.hpp"

namespace opgate::runtime {

// Between the library's plain types and the core's.

TensorDesc desc_of(const TensorSpec& spec);
Attrs attrs_of(const Attributes& attributes);

/// Lays dense values out as a tensor's storage, with zeros between them.
Bytes storage_of(const TensorDesc& desc, const HostData& values);
/// The dense values in a tensor's storage, for a reader of numbers `width` bytes wide.
Bytes dense_values(const TensorDesc& desc, const Bytes& storage, size_t width);

Backend& backend_of(const Context& context);

}  // namespace opgate::runtime
