#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel.hpp"
#include "ops/window/geometry.hpp"

namespace opgate::window {

using GeometryRule = Geometry (*)(const Call&);

/// Binds the input and an output, and adds the members that glsl/frame.glsl expects first in `params`.
void add_frame(DispatchBuilder& builder, const Geometry& geometry, const TensorDesc& x, const TensorDesc& y,
               int64_t spatial_dims = 2, size_t output = 0);

/// An op that reduces each window to one value, with glsl/fold.glsl.
struct Fold {
  std::string name;  ///< Its kernels are NAME_direct and NAME_shared.
  std::string shader;
  GeometryRule geometry = nullptr;
  /// Adds the frame and the op's own bindings and members, for the dispatch that writes this output.
  std::function<void(DispatchBuilder&, const Call&, size_t output)> describe;
  bool images = false;
};

/// Returns two kernels. One uses an invocation for each output element. The other, for long windows, uses a
/// workgroup for each. A second output is written together with the first if it is a buffer, and by its own
/// dispatch if it is an image.
std::vector<Kernel> fold_kernels(const Fold& fold);

/// `conv_unrolled`, `conv_coopmat`, `conv_gemm`, `conv_direct` and `conv_shared`.
std::vector<Kernel> convolution_kernels();

}  // namespace opgate::window
