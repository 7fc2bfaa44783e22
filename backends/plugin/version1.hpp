#pragma once

#include "ops/graph/op.hpp"

namespace opgate::plugin {

// A plugin of interface 1 may index attributes by position, and may ignore inputs that it does not expect. So
// it is given only what that interface had, and a case that needs more is unsupported.

/// The call's attributes, without the newer ones. Throws Unsupported if the call needs a newer op, input,
/// attribute or value of a text attribute.
Attrs version1_attrs(const Call& call);

/// Throws Unsupported if the tensor has a newer dtype, or a block format.
void check_version1_dtype(const TensorDesc& desc);

}  // namespace opgate::plugin
