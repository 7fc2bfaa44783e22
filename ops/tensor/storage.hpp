#pragma once

#include <cstddef>
#include <span>

#include "ops/tensor/layout.hpp"
#include "ops/tensor/tensor.hpp"

namespace opgate {

// A tensor's storage is `desc.storage_bytes()` raw bytes: a buffer's elements at their strides, or an
// image's RGBA texels with x fastest, then y, then z.

/// Writes the tensor's elements to their places, and leaves gaps and unused lanes as they are.
void scatter(const Tensor& tensor, const TensorDesc& desc, std::span<std::byte> storage);

Tensor gather(const TensorDesc& desc, std::span<const std::byte> storage);

}  // namespace opgate
