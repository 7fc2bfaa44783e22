#pragma once

#include "ops/plan/kernel.hpp"

namespace opgate::window {

// These kernels are compiled for each shape of a small window, so they are chosen only for large outputs.

/// `conv_unrolled`, for depthwise convolutions and others with few filters in a group.
Kernel unrolled_convolution_kernel();

/// `max_pool_unrolled`, for floats without indices.
Kernel unrolled_max_pool_kernel();

}  // namespace opgate::window
