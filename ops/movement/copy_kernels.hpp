#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel.hpp"

namespace opgate::movement {

/// The view of a call's first input that gives its output's elements, in row-major order.
using SourceView = std::function<View(const Call&)>;

/// The variants that copy a view to the output: `copy_dense`, `copy_tiled` and `copy_strided`.
std::vector<Kernel> copy_kernels(const SourceView& source);

/// A view of a buffer that a dispatch binds.
struct Viewed {
  Binding binding;
  TensorDesc desc;
  View view = View::of(desc);

  static Viewed input(const Call& call, size_t index) { return {Binding::input(index), call.in(index)}; }
  static Viewed output(const Call& call, size_t index = 0) {
    return {Binding::output(index), call.out(index)};
  }
};

/// Copies the elements of one view to another of the same count, in row-major order.
Dispatch copy_view(std::string kernel, const Viewed& from, const Viewed& to);

/// Starts a dispatch that copies a view of an input to a view of the output, element by element.
DispatchBuilder strided_copy(std::string kernel, const Call& call, size_t input, const View& from,
                             const View& to);

}  // namespace opgate::movement
