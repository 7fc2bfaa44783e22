#pragma once

#include <cstddef>
#include <span>

#include "ops/tensor/layout.hpp"
#include "ops/tensor/tensor.hpp"

namespace opgate {

// A tensor's storage is `desc.storage_bytes()` raw bytes: a buffer's elements at their strides, or an
// image's RGBA texels with x fastest, then y, then z.

/// Writes the tensor's elements, or its blocks, to their addresses. Gaps and unused lanes are not changed.
/// For a block format the tensor must come from `stored_as`.
void scatter(const Tensor& tensor, const TensorDesc& desc, std::span<std::byte> storage);

/// Reads a tensor from its storage. Throws Error if its format cannot be decoded.
Tensor gather(const TensorDesc& desc, std::span<const std::byte> storage);

/// The tensor that dense blocks decode to. It keeps the blocks.
Tensor from_blocks(const ElementFormat& format, const Shape& shape, Bytes blocks);

/// The tensor as a format stores it: for a block format, its values are rounded to the format, and its blocks
/// are set. Each block that it already has is kept if it decodes to its values, or if nothing can encode it.
Tensor stored_as(const ElementFormat& format, Tensor tensor);

}  // namespace opgate
