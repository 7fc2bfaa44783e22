#pragma once

#include "ops/plan/kernel.hpp"

namespace opgate {

/// The plan that copies input 0 to output 0, which has its shape, and any other layout, dtype or block
/// format. Throws Unsupported for a format whose layout opgate does not know, unless both tensors have it.
Plan conversion(const TensorDesc& from, const TensorDesc& to, const DeviceTraits& device);

/// The bytes of a tensor in a block format, as a tensor of unsigned integers. It has one more dim, for the
/// words of a block, and its last dim but one counts blocks.
TensorDesc as_words(const TensorDesc& desc);

}  // namespace opgate
