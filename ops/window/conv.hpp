#pragma once

#include <span>
#include <vector>

#include "ops/graph/op.hpp"
#include "ops/plan/kernel.hpp"
#include "ops/window/geometry.hpp"

namespace opgate::window {

/// The geometry of a call of any convolution.
Geometry convolution_geometry(const Call& call);

Reference convolution_reference();

/// `Op::exact_fill` for the convolutions.
bool fill_convolution_exactly(const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs);

/// The kernels of conv3d and conv_transpose3d.
std::vector<Kernel> volume_convolution_kernels();

/// How `aten.convolution` is resolved to one of the convolutions.
Overload convolution_overload();

}  // namespace opgate::window
