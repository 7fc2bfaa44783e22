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

/// An op that folds each window to one value, through glsl/fold.glsl.
struct Fold {
  std::string name;  ///< Its kernels are NAME_direct and NAME_shared.
  std::string shader;
  GeometryRule geometry = nullptr;
  /// Adds the frame and the op's own bindings and members, for the dispatch that writes this output.
  std::function<void(DispatchBuilder&, const Call&, size_t output)> describe;
  bool images = false;
};

/// One invocation for each output element; and, for long windows, one workgroup for each. A second output
/// that is a buffer is written with the first, and one that is an image by a dispatch of its own.
std::vector<Kernel> fold_kernels(const Fold& fold);

}  // namespace opgate::window
