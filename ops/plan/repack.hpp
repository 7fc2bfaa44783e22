#pragma once

#include "ops/plan/plan.hpp"

namespace opgate {

/// Copies a tensor to another of its dtype and shape, in any layout. With a texture on one side, this is
/// the upload or the download shader. It also decodes a block format, to any dtype that shaders hold as they
/// hold its values.
Dispatch repack(Binding source, const TensorDesc& from, Binding target, const TensorDesc& to);

/// Whether `repack` made this dispatch.
bool is_repack(const Dispatch::Recorded& dispatch);

}  // namespace opgate
