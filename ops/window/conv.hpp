#pragma once

#include <span>
#include <vector>

#include "ops/graph/op.hpp"
#include "ops/window/geometry.hpp"

namespace opgate::window {

/// The geometry of a call of conv1d, conv2d or conv_transpose2d.
Geometry convolution_geometry(const Call& call);

Reference convolution_reference();

/// `Op::exact_fill` for those three ops.
bool fill_convolution_exactly(const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs);

/// How `aten.convolution` is resolved to one of those three ops.
Overload convolution_overload();

}  // namespace opgate::window
